# nginx on 127.0.0.1:8080, with confd as its sidecar. See docs/deploy/sidecar.md.
#   docker compose up -d
#   docker compose exec etcd etcdctl put /myapp/message "Good morning"
name: confd

x-confd: &confd
  build: {context: ., target: nginx}
  environment:
    CONFD_BACKEND: ${STORE:-etcd}
    CONFD_NODE: ${STORE_NODE:-etcd:2379}
    CONFD_CACHE_DIR: /var/cache/confd
  volumes:
    - ./conf.d-examples/sidecar:/etc/confd:ro
    - nginx:/run/nginx
    - cache:/var/cache/confd
    - state:/var/lib/confd

services:
  # Writes nginx's first config. "-- true" makes confd skip the reload, because nginx is not running yet.
  init:
    <<: *confd
    command: [-onetime, -wait, 60s, --, "true"]
    depends_on: [etcd]

  nginx:
    image: nginx:1.28.0-alpine
    command: [nginx, -c, /run/nginx/nginx.conf, -g, daemon off;]
    volumes: ["nginx:/run/nginx"]
    ports: ["127.0.0.1:8080:80"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1/healthz"]
      interval: 2s
    depends_on:
      init: {condition: service_completed_successfully, restart: true}
    restart: unless-stopped

  confd:
    <<: *confd
    command: [-watch, -metrics-addr, ":9100"]
    # Share nginx's PID namespace, so that confd can signal the process in nginx's pid file.
    pid: service:nginx
    ports: ["127.0.0.1:9100:9100"]
    depends_on:
      nginx: {condition: service_healthy, restart: true}
    restart: unless-stopped

  etcd:
    image: gcr.io/etcd-development/etcd:v3.6.4
    command:
      - etcd
      - --data-dir=/var/lib/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    volumes: ["etcd:/var/lib/etcd"]
    ports: ["127.0.0.1:2379:2379"]
    restart: unless-stopped

  # STORE=consul STORE_NODE=consul:8500 docker compose --profile consul up -d
  consul:
    profiles: [consul]
    image: hashicorp/consul:1.21.3
    command: [agent, -dev, -client=0.0.0.0]
    ports: ["127.0.0.1:8500:8500"]

  # STORE=redis STORE_NODE=redis:6379 docker compose --profile redis up -d
  redis:
    profiles: [redis]
    image: redis:7.4.2-alpine
    ports: ["127.0.0.1:6379:6379"]

volumes:
  nginx:
  cache:
  state:
  etcd:
