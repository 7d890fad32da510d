SERVERS += etcd-3.4 etcd-3.7 etcdctl curl nginx haproxy socat consul redis-server vault zookeeper moto cloud-init kube-apiserver

# Builds share compiled packages only if these agree, so every target and all that
# it starts gets the same ones. No binary built here keeps its debug information.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false
export CGO_ENABLED := 0

.PHONY: build test test-deps lint cross weigh servers bench soak vm-test

build:
	go build -tags '$(TAGS)' -buildvcs=auto -ldflags='-s -w' -o bin/confd ./cmd/confd

servers:
	@tools/get $(SERVERS)

# The race detector needs cgo. With it, the EC2 client's tables are too large for the compiler.
race = $(filter -race,$(TESTFLAGS))
with_cgo = CGO_ENABLED=$(if $(race),1,0)
test_flags = $(TESTFLAGS) $(if $(race),'-gcflags=github.com/aws/aws-sdk-go-v2/service/ec2/...=-l -dwarf=false -race=false')

test: servers
	$(with_cgo) go test -timeout 45m $(test_flags) ./...

# Compiles the packages with the flags of the tests, which needs no servers.
test-deps:
	$(with_cgo) go list $(test_flags) -export -deps ./... >/dev/null

# The linter caches findings by content but with their paths, so each checkout needs its own cache.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint$(CURDIR)
# For the one line of etcd37, staticcheck would analyse all of etcd.
lint:
	@tools/get golangci-lint
	go vet ./...
	.cache/bin/golangci-lint run ./...
	cd tools/etcd37 && ../../.cache/bin/golangci-lint run --disable staticcheck ./...

cross:
	go run ./tools/typecheck linux/arm64 darwin/arm64 windows/amd64

weigh:
	tools/weigh

# PEERS gives other programs to compare, as in PEERS='-original=/path/to/confd -remco=/path/to/remco'.
BENCH ?= .
bench: servers build
	go build -tags minimal -ldflags='-s -w' -o bin/confd-minimal ./cmd/confd
	cd bench && go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h -args \
		-confd='$(CURDIR)/bin/confd' -minimal='$(CURDIR)/bin/confd-minimal' $(PEERS)

# SEED repeats the writes and faults of the run that printed it.
SEED ?= 0
soak: servers
	go test ./e2e -run '^TestSoak$$' -count 1 -v -timeout 20m -args \
		-soak.seed=$(SEED) -soak.changes=100000 -soak.rounds=10 -soak.silence

# Each of the first three boots needs the disk that the one before it left.
BOOTS ?= systemd storm recovery compose
vm-test:
	packaging/vm/run $(BOOTS)

-include packaging/dist.mk
