# The opstat service on every node. docs/kubernetes.md says how to use it.
apiVersion: v1
kind: Namespace
metadata:
  name: opstat
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: opstat
  namespace: opstat
data:
  opstatd.toml: |
    [kubernetes]
    container_logs = "/var/log/containers"

    [metrics]
    listen = "0.0.0.0:9877"
    users = "*"
    ops_per_user = 10000    # all pods that run as one user share this
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: opstat
  namespace: opstat
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: opstat
  template:
    metadata:
      labels:
        app.kubernetes.io/name: opstat
    spec:
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - {operator: Exists} # a pod may have the adapters on any node
      hostPID: true # a counter is opened by its thread's id
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: opstatd
          image: registry.example/opstat:0.1.0
          # Other pods' cgroups and CPU quotas can be found only from the node's cgroup namespace.
          command: [nsenter, --cgroup=/proc/1/ns/cgroup, opstatd, --uid=61787]
          securityContext:
            # The broker stays root. The daemon changes its user, and keeps only IPC_LOCK.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: true # Kubernetes takes no other value with SYS_ADMIN
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, IPC_LOCK, SETUID, SETGID]
            seccompProfile: {type: RuntimeDefault}
            # The default profiles keep a container from looking at other processes.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          ports:
            - {name: metrics, containerPort: 9877}
          # There is no limit of CPU time: a throttled daemon would let rings overflow.
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 2Gi}
          startupProbe:
            exec:
              command: [opstat, ps]
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 30
          livenessProbe:
            exec:
              command: [opstat, ps]
            periodSeconds: 60
            timeoutSeconds: 30
          volumeMounts:
            - {name: sockets, mountPath: /run/opstat}
            - {name: config, mountPath: /etc/opstat, readOnly: true}
            - {name: container-names, mountPath: /var/log/containers, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - name: sockets
          hostPath: {path: /run/opstat, type: DirectoryOrCreate}
        - name: config
          configMap: {name: opstat}
        - name: container-names # it has only links, and the logs that they lead to are not mounted
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
