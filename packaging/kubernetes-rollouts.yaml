# Lets the pods of kubernetes-store.yaml keep the record of a rollout. See docs/backends/kubernetes.md.
# The record's ConfigMaps have generated names, so this Role lets the pods change every ConfigMap in the namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: myapp-rollouts
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: myapp-rollouts
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: myapp-rollouts}
subjects:
  - {kind: ServiceAccount, name: myapp}
