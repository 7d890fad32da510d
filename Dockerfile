FROM --platform=$BUILDPLATFORM golang:1.26.8-alpine AS build
# The Go tool asks Git for the version.
RUN apk add --no-cache git
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# VERSION is for a source tree without .git. TAGS=minimal leaves out the stores that need a client library.
ARG TARGETOS TARGETARCH VERSION TAGS
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -tags "$TAGS" -trimpath -buildvcs=auto -ldflags="-s -w -X main.stamped=$VERSION" -o bin/confd ./cmd/confd

# --target nginx: confd with an nginx for check_cmd to run.
FROM nginx:1.28.0-alpine AS nginx
COPY --from=build /src/bin/confd /usr/local/bin/confd
# The base image asks for SIGQUIT, which suits only nginx.
STOPSIGNAL SIGTERM
ENTRYPOINT ["confd"]

# The default. check_cmd and reload_cmd need a shell, so it is not "scratch".
FROM alpine:3.22.2
COPY --from=build /src/bin/confd /usr/local/bin/confd
RUN mkdir -p /etc/confd/conf.d /etc/confd/templates
ENTRYPOINT ["confd"]
