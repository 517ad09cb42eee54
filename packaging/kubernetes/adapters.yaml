# A patch for a Deployment, StatefulSet or DaemonSet. It gives the container called "server" the
# adapters and the node's service, and leaves that container's image and command as they are.
spec:
  template:
    metadata:
      annotations: # or these volumes would keep the Cluster Autoscaler from removing the node
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: opstat-files,opstat-sockets
    spec:
      nodeSelector:
        kubernetes.io/arch: amd64
      initContainers:
        - name: opstat
          image: registry.example/opstat:0.1.0
          command: [cp, -R, /opt/opstat/bin, /opt/opstat/lib, /opt/opstat/ld.so.preload, /mnt]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: 100m, memory: 128Mi} # equal, so that a Guaranteed pod stays so
          volumeMounts:
            - {name: opstat-files, mountPath: /mnt}
      containers:
        - name: server
          # A variable here would replace the image's. So there is no LD_PRELOAD and no PYTHONPATH.
          env:
            - {name: OPSTAT_ADAPTERS, value: auto}
            - {name: OPSTAT_OVERHEAD, value: "1%"}
            - {name: OPSTAT_PYTHONPATH, value: /opt/opstat/lib/opstat/python}
            - {name: INTEL_LIBITTNOTIFY64, value: /opt/opstat/lib/opstat/libopstat-adapters.so}
            - {name: ONEDNN_ITT_TASK_LEVEL, value: "1"}
            - {name: ASAN_OPTIONS, value: verify_asan_link_order=0}
          volumeMounts:
            - {name: opstat-files, mountPath: /opt/opstat, readOnly: true}
            - {name: opstat-files, mountPath: /etc/ld.so.preload, subPath: ld.so.preload, readOnly: true}
            - {name: opstat-sockets, mountPath: /run/opstat, readOnly: true}
      volumes:
        - name: opstat-files
          emptyDir: {}
        - name: opstat-sockets
          hostPath: {path: /run/opstat, type: DirectoryOrCreate}
