# The controller, and the namespace that its sandboxes run in. docs/fleet.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - rbac.yaml
  - network-policy.yaml
  - controller.yaml
configMapGenerator:
  - name: settings
    namespace: sandbox-browser
    files:
      - sandbox-browser.json5
images:
  # Where you pushed the controller's image. The browser's is in sandbox-browser.json5.
  - name: sandbox-browser-controller
    newName: sandbox-browser-controller
    newTag: latest
