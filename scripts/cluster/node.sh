# One node: its network, containerd, the kubelet and kube-proxy. `boot` runs it in new namespaces.
. "$(dirname "$0")/env.sh"
[ "$PPID" = 1 ] && [ "$(cat /proc/1/comm)" = catatonit ] || die "only \`up\` may start a node"
NODE=$1 NODE_IP=$(address_of "$1") LOGS=$STATE/log/$1
say() { echo "[${SECONDS}s] $*"; }
start() { local n=$1; shift; "$@" >>"$LOGS/$n.log" 2>&1 & }
hostname "$NODE"
cd "$STATE/$NODE"
mkdir -p varlib/volumes "$LOGS/node" cni sysctl "$STATE"/{kube,volumes}

# A private view: our own /sys, our cgroups as the root, our own /run, /var/lib and /var/log.
hier=$(cut -d: -f2 /proc/self/cgroup)
umount -R /sys; mount -t sysfs sysfs /sys; mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
for c in $hier; do d=/sys/fs/cgroup/${c#name=}; mkdir "$d"
  case $c in name=*) mount -t cgroup -o "none,$c" cgroup "$d";; *) mount -t cgroup -o "$c" cgroup "$d";; esac
done
mkdir /sys/fs/cgroup/unified; mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
mount -t tmpfs tmpfs /run; mount --bind varlib /var/lib; mount --bind "$LOGS/node" /var/log
mount --bind "$STATE/volumes" /var/lib/volumes
echo "nameserver $CONTROL_IP" >resolv.conf; mount --bind resolv.conf /etc/resolv.conf
printf '127.0.0.1 localhost\n%s %s\n' "$NODE_IP" "$NODE" >hosts; mount --bind hosts /etc/hosts
# kubelet writes these six machine-wide sysctls; give it plain files instead.
for k in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
  cat "/proc/sys/$k" >"sysctl/${k##*/}"; mount --bind "sysctl/${k##*/}" "/proc/sys/$k"
done
mount --make-rshared /       # unshare made it private first, so nothing propagates to the machine
# Each network namespace has its own of these.
sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-ip{,6}tables=1 \
  net.ipv6.conf.all.forwarding=1 net.ipv6.conf.{all,default}.accept_dad=0

ip link set lo up
# A fixed address stops the bridge's from changing as pods come and go.
ip link add cni0 address "02:00:0a:f4:0${NODE#node}:01" type bridge
ip address add "$NODE_IP/$NODE_BITS" dev cni0
ip link set cni0 up
ip route add "$SERVICE_RANGE" dev cni0
if [ "$NODE" = node1 ]; then
  ip route add blackhole "$POD_RANGE"   # what is sent to a lost node gets no answer
else
  wait_for 30 ip link set uplink up
  sysctl -qw net.ipv6.conf.uplink.accept_dad=0
  ip address add "$NODE_IP" dev uplink noprefixroute
  ip route add "$CONTROL_IP" dev uplink src "$NODE_IP"
  ip route add "$POD_RANGE" via "$CONTROL_IP" dev uplink src "$NODE_IP"
fi

cat >containerd.toml <<X
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:test"
  restrict_oom_score_adj = true   # Root may lack CAP_SYS_RESOURCE.
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "$PWD/cni"
X
cat >cni/10-bridge.conflist <<X
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
 {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "$(range_of "$NODE")", "gateway": "$NODE_IP"}]]}}]}
X
start containerd containerd --config containerd.toml

[ "$NODE" != node1 ] || . "$HERE/control-plane.sh"

cat >kubelet.yaml <<X
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: $STATE/kube/pki/ca.crt}}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
podPidsLimit: 4096
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
clusterDNS: ["$CONTROL_IP"]
clusterDomain: cluster.local
resolvConf: ""
volumePluginDir: $STATE/flex
imageGCHighThresholdPercent: 100        # images cannot be pulled again; the disk is shared
evictionHard: {memory.available: 100Mi}
X
# It exits if containerd is not ready yet, and systemd would start it again.
again() { until "$@"; do sleep 1; done; }
start kubelet again kubelet --config=kubelet.yaml --kubeconfig="$STATE/kube/$NODE.conf" --node-ip="$NODE_IP"
cat >proxy.yaml <<X
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: $KUBECONFIG}
mode: iptables
clusterCIDR: "$POD_RANGE"
oomScoreAdj: 0
conntrack: {maxPerCore: 0}              # leave the machine-wide table size alone
X
start proxy kube-proxy --config=proxy.yaml

if [ "$NODE" = node1 ]; then
  for node in "${NODES[@]:1}"; do "$HERE/node" start "$node"; done
  for node in "${NODES[@]}"; do "$HERE/node" await "$node"; done
  wait_for 60 kubectl get serviceaccount default
  wait_for 60 curl -fsS http://127.0.0.1:8181/ready; say "schedulable, DNS ready"
  . "$HERE/volumes.sh"
  touch "$STATE/ready"
fi
wait
