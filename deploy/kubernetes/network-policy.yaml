# Only the controller may connect to a sandbox. This takes a network plugin that enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: controller-only
  namespace: sandbox-browser-sandboxes
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: sandbox-browser-sandbox
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: sandbox-browser
          podSelector:
            matchLabels:
              app.kubernetes.io/name: sandbox-browser
