# Writing to a node is beyond the restricted level, so this has a namespace that the controller has no rights in.
apiVersion: v1
kind: Namespace
metadata:
  name: sandbox-browser-seccomp
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: installer
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sandbox-browser-seccomp
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sandbox-browser-seccomp
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      tolerations:
        - operator: Exists
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: install
          image: openclaw-sandbox-browser
          command: [sh, -ec, 'cd /profile; for f in *.json; do cp "$f" /node/new; mv /node/new "/node/$f"; done']
          securityContext:
            runAsUser: 0
            # Under SELinux, an ordinary container may not write to the kubelet's folders.
            seLinuxOptions: {type: spc_t}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: profile, mountPath: /profile, readOnly: true}
            - {name: node, mountPath: /node}
      containers:
        # A DaemonSet's Pod must keep running.
        - name: idle
          image: openclaw-sandbox-browser
          command: [sleep, infinity]
          resources:
            requests: {cpu: 1m, memory: 4Mi}
            limits: {memory: 32Mi}
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: profile, configMap: {name: profile}}
        - {name: node, hostPath: {path: /var/lib/kubelet/seccomp/sandbox-browser, type: DirectoryOrCreate}}
