# nginx with confd as its sidecar. See docs/deploy/sidecar.md.
# Before you apply it, set CONFD_NODE and the image of both confd containers.
# Build that image with: docker build --target nginx .
apiVersion: v1
kind: ConfigMap
metadata:
  name: myapp-confd
data:
  nginx.toml: |
    [template]
    src = "nginx.conf.tmpl"
    dest = "/run/nginx/nginx.conf"
    prefix = "/myapp"
    keys = ["/upstream"]
    required_keys = ["/upstream/*"]
    check_cmd = "nginx -t -c {{.src}}"
    reload_signal = "HUP"
    pid_file = "/run/nginx/nginx.pid"
  nginx.conf.tmpl: |
    pid /run/nginx/nginx.pid;
    events {}

    http {
        upstream myapp {
    {{- range getvs "/upstream/*"}}
            server {{.}};
    {{- end}}
        }

        server {
            listen 80;

            location / {
                proxy_pass http://myapp;
            }
        }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: myapp
spec:
  selector:
    matchLabels: {app: myapp}
  template:
    metadata:
      labels: {app: myapp}
    spec:
      # Lets confd signal nginx.
      shareProcessNamespace: true
      initContainers:
        # Writes nginx's first config. "-- true" makes confd skip the reload, because nginx is not running yet.
        - name: init
          image: registry.example.com/confd-nginx:1
          args: ["-onetime", "-wait", "60s", "--", "true"]
          env: &env
            - {name: CONFD_BACKEND, value: etcd}
            - {name: CONFD_NODE, value: "etcd:2379"}
            - {name: CONFD_CACHE_DIR, value: /var/cache/confd/keys}
            # This is the default for root. Setting it makes confd use the volume under any other user too.
            - {name: STATE_DIRECTORY, value: /var/lib/confd}
          volumeMounts: &mounts
            - {name: confdir, mountPath: /etc/confd, readOnly: true}
            - {name: nginx, mountPath: /run/nginx}
            - {name: cache, mountPath: /var/cache/confd}
            - {name: state, mountPath: /var/lib/confd}
      containers:
        - name: nginx
          image: nginx:1.28.0-alpine
          command: ["nginx", "-c", "/run/nginx/nginx.conf", "-g", "daemon off;"]
          ports:
            - {name: http, containerPort: 80}
          readinessProbe:
            tcpSocket: {port: http}
          volumeMounts:
            - {name: nginx, mountPath: /run/nginx}
        # confd has no readiness probe, so that a store outage cannot take a working nginx out of service.
        - name: confd
          image: registry.example.com/confd-nginx:1
          args: ["-watch", "-metrics-addr", ":9100"]
          env: *env
          ports:
            - {name: metrics, containerPort: 9100}
          livenessProbe:
            httpGet: {path: /health, port: metrics}
          volumeMounts: *mounts
      volumes:
        - name: confdir
          configMap:
            name: myapp-confd
            items:
              - {key: nginx.toml, path: conf.d/nginx.toml}
              - {key: nginx.conf.tmpl, path: templates/nginx.conf.tmpl}
        - {name: nginx, emptyDir: {}}
        - {name: cache, emptyDir: {}}
        - {name: state, emptyDir: {}}
