# An etcd on 127.0.0.1:2379, to try conf.d-examples/nginx against.
services:
  etcd:
    image: gcr.io/etcd-development/etcd:v3.6.4
    command:
      - etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    ports:
      - 127.0.0.1:2379:2379
