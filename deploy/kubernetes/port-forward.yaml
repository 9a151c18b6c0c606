# What a controller outside the cluster needs beside rbac.yaml. Put its user or service account in the subjects of both.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: port-forward
  namespace: sandbox-browser-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: port-forward
  namespace: sandbox-browser-sandboxes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: port-forward}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: sandbox-browser}
