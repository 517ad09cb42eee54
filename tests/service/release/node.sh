#!/usr/bin/env bash
# node.sh CACHE FOLDER: the first process of a cluster of one node, in new namespaces of each kind.
# CACHE is that of scripts/make-kubernetes-node. All that the node writes goes into FOLDER.
set -euo pipefail
cache=$1 folder=$2 address=10.0.0.1
export PATH=/usr/sbin:/usr/bin:/programs/bin

start() { "$@" >"/shared/$1.log" 2>&1 & }

make_root() {
  local name source top kind options
  cd "$folder"
  mkdir -p upper work root lib
  mount -t overlay -o "lowerdir=$cache/node,upperdir=upper,workdir=work" node root
  mount --bind lib root/var/lib # containers' own overlays cannot be on an overlay
  mount -m --rbind shared root/shared
  for name in programs base; do mount -m --bind -o ro "$cache/$name" "root/$name"; done
  mount -m --bind -o ro "$cache/../runtimes/pytorch" root/pytorch
  mount --rbind /dev root/dev
  mount -t tmpfs run root/run
  mount -t sysfs sys root/sys
  mount -t proc proc root/proc
  mount -t tmpfs cgroups root/sys/fs/cgroup
  grep ' cgroup2\? ' /proc/mounts | grep -v "$folder" >cgroups
  while read -r source top kind options _; do
    mount -m -t "$kind" -o "$options" "$source" "root$top"
  done <cgroups
  # The kubelet would change these for the whole machine, so it gets files in their place.
  for name in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    cat "/proc/sys/$name" >"root/run/${name##*/}"
    mount --bind "root/run/${name##*/}" "root/proc/sys/$name"
  done
  cd root
  pivot_root . mnt
  cd /
  umount --lazy /mnt
  mount --make-rshared /
}

configure() {
  echo node >/proc/sys/kernel/hostname
  ip link set lo up
  ip address add "$address/32" dev lo
  mkdir -p /etc/cni/net.d /root/.kube
  echo '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam":
    {"type": "host-local", "subnet": "10.1.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}' >/etc/cni/net.d/pods.conflist
  # Each container gets a cgroup namespace, as on a node with cgroups of version 2.
  start containerd
  until ctr version; do sleep 1; done
  ctr oci spec | sed 's/"namespaces": \[/&{"type": "cgroup"},/; s/"hard": 1024/"hard": 16384/' >/etc/containerd/spec.json
  kill $! && wait $!
  cat >/etc/containerd/config.toml <<EOF
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "registry.example/pause:1"
  restrict_oom_score_adj = true
  cni.bin_dir = "/usr/lib/cni"
  containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", base_runtime_spec = "/etc/containerd/spec.json"}
EOF
  cat >/etc/kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
failSwapOn: false
makeIPTablesUtilChains: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
resolvConf: ""
EOF
  openssl genrsa -out /etc/accounts.key 2048
  echo secret,admin,1,system:masters >/etc/tokens
  kubectl config set-cluster test --server "https://$address:6443" --insecure-skip-tls-verify
  kubectl config set-credentials admin --token secret
  kubectl config set-context test --cluster test --user admin
  kubectl config use-context test
}

make_root
configure
start containerd
start etcd --data-dir /run/etcd
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$address" \
  --token-auth-file /etc/tokens --allow-privileged --service-cluster-ip-range 10.2.0.0/24 \
  --service-account-{key,signing-key}-file=/etc/accounts.key --service-account-issuer test \
  --disable-admission-plugins ServiceAccount --kubelet-preferred-address-types InternalIP
until kubectl get --raw /readyz; do sleep 1; done
for part in kube-controller-manager kube-scheduler; do
  start "$part" --kubeconfig /root/.kube/config --leader-elect=false --secure-port 0
done
start kubelet --kubeconfig /root/.kube/config --config /etc/kubelet.yaml --node-ip "$address"
touch /shared/started
wait
