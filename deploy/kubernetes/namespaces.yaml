apiVersion: v1
kind: Namespace
metadata:
  name: sandbox-browser
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Sandboxes have a namespace to themselves, because the controller may read every Secret in it.
apiVersion: v1
kind: Namespace
metadata:
  name: sandbox-browser-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
