# nginx with confd as its sidecar, and Kubernetes itself as the store. See docs/backends/kubernetes.md.
# nginx proxies to the ready pods of the Service "backend". More config comes from the ConfigMap "myapp-nginx".
# Before you apply it, set the image of both confd containers.
# Build that image with: docker build --target nginx .
apiVersion: v1
kind: ServiceAccount
metadata:
  name: myapp
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: myapp-confd
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [myapp-nginx]
    verbs: [list, watch]
  # EndpointSlices have generated names, so this rule cannot be limited by name.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: myapp-confd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: myapp-confd}
subjects:
  - {kind: ServiceAccount, name: myapp}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: myapp-confd
data:
  nginx.toml: |
    [template]
    src = "nginx.conf.tmpl"
    dest = "/run/nginx/nginx.conf"
    keys = ["/configmaps/myapp-nginx", "/services/backend"]
    check_cmd = "nginx -t -c {{.src}}"
    reload_signal = "HUP"
    pid_file = "/run/nginx/nginx.pid"
  nginx.conf.tmpl: |
    {{$members := gets "/services/backend/*/address" -}}
    pid /run/nginx/nginx.pid;
    events {}

    http {
    {{- if $members}}
        upstream backend {
    {{- range $members}}
            server {{if contains .Value ":"}}[{{.Value}}]{{else}}{{.Value}}{{end}}:{{getv (printf "%s/port" (dir .Key)) "80"}};
    {{- end}}
        }
    {{- end}}

        server {
            listen 80;
            {{getv "/configmaps/myapp-nginx/server.conf" ""}}

            location = /healthz {
                return 200;
            }

            location / {
                {{if $members}}proxy_pass http://backend{{else}}return 503{{end}};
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
      serviceAccountName: myapp
      # Lets confd signal nginx.
      shareProcessNamespace: true
      initContainers:
        # Writes nginx's first config. "-- true" makes confd skip the reload, because nginx is not running yet.
        - name: init
          image: registry.example.com/confd-nginx:1
          args: ["-onetime", "-wait", "60s", "--", "true"]
          env: &env
            - {name: CONFD_BACKEND, value: kubernetes}
            - {name: CONFD_CACHE_DIR, value: /var/cache/confd/keys}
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
            httpGet: {path: /healthz, port: http}
          volumeMounts:
            - {name: nginx, mountPath: /run/nginx}
        # confd has no readiness probe, so that an API server outage cannot take a working nginx out of service.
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
