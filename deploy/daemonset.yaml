# evstat on every Linux node: each container's counts, and the node's memory bandwidth and power.
# Set `image` to where you have pushed the image of the Dockerfile. See docs/containers.md.
apiVersion: v1
kind: Namespace
metadata:
  name: evstat
  labels:
    # The baseline standard allows neither a hostPath volume nor CAP_PERFMON.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: evstat
  namespace: evstat
  labels:
    app.kubernetes.io/name: evstat
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: evstat
  template:
    metadata:
      labels:
        app.kubernetes.io/name: evstat
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9847"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: evstat
          image: localhost/evstat:0.2.0
          args:
            - serve
            - --listen=0.0.0.0:9847
            - --interval-print=15000
            - --cgroup-root=/host/cgroup
            - --for-each-cgroup=kubepods.*
            - --event=cycles,instructions,cache-misses,context-switches
            - --optional-metrics=memory_bandwidth_total,package_power
          ports:
            - name: metrics
              containerPort: 9847
          startupProbe:
            # The port answers once every counter is open, which takes a while on a large node.
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 9
            failureThreshold: 30
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 9
          resources:
            # Memory grows with containers times CPUs times events, so no one limit fits all nodes.
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            # Kubernetes sets no ambient capabilities, so any other user would lose PERFMON at the exec.
            runAsUser: 0
            capabilities:
              drop: [ALL]
              add: [PERFMON]
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: cgroup
              mountPath: /host/cgroup
              readOnly: true
      volumes:
        - name: cgroup
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
