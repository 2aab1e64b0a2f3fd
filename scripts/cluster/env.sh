# Sourced by every script here.
set -euo pipefail
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
REPOSITORY=$(dirname "$(dirname "$HERE")")
PYTHON=${PYTHON:-$REPOSITORY/.venv/bin/python}

# Tools and built images last. The state belongs to one cluster, and `down` removes it.
export CLUSTER_DIR=${CLUSTER_DIR:-/tmp/deskfarm-cluster}
STATE=$CLUSTER_DIR/state
NAME=$(basename "$CLUSTER_DIR")
KUBERNETES=1.34.3
# The first node also runs the control plane and the tests, and routes between the others.
NODES=(node1 node2 node3)
# With CLUSTER_IPV6=1, `up` makes a cluster that has no IPv4 address but loopback.
if [ -n "${CLUSTER_IPV6:-}" ] || [ -e "$STATE/ipv6" ]; then
    ADDRESS=fd00:244:1:1%d::%d NODE_BITS=64 POD_RANGE=fd00:244:1::/48 SERVICE_RANGE=fd00:96::/112
else
    ADDRESS=10.244.%d.%d NODE_BITS=24 POD_RANGE=10.244.0.0/16 SERVICE_RANGE=10.96.0.0/24
fi

# A node has the first address of its pods' range.
address_of() { printf "$ADDRESS" $((${1#node} - 1)) "${2:-1}"; }
range_of() { echo "$(address_of "$1" 0)/$NODE_BITS"; }
CONTROL_IP=$(address_of node1)
export CONTROL_IP

export PATH=$CLUSTER_DIR/env/bin:$PATH KUBECONFIG=$STATE/kube/super-admin.conf
export KUBECACHEDIR=$STATE/cache
export HELM_CACHE_HOME=$STATE/helm HELM_CONFIG_HOME=$STATE/helm HELM_DATA_HOME=$STATE/helm

die() {
    echo "scripts/cluster: $*" >&2
    exit 1
}

# wait_for SECONDS COMMAND...
wait_for() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@" > /dev/null 2>&1; do
        ((SECONDS < deadline)) || die "timed out: $*"
        sleep 0.2
    done
}

# new_cgroup FOLDER
new_cgroup() {
    mkdir -p "$1"
    for file in cpuset.{cpus,mems}; do
        [ ! -e "$1/$file" ] || cat "$1/../$file" > "$1/$file"
    done
}

remove_cgroup() { [ ! -d "$1" ] || find "$1" -depth -type d -exec rmdir {} +; }

# boot NODE CGROUP...: starts node.sh in new namespaces, and records the id of their pid 1.
boot() {
    local node=$1 group outer
    shift
    mkdir -p "$STATE/$node" "$STATE/log/$node"
    rm -f "$STATE/$node/pid"
    (
        for group; do echo $BASHPID > "$group/cgroup.procs"; done
        exec setsid unshare --net --mount --pid --cgroup --uts --ipc --fork --kill-child --mount-proc \
            catatonit -- bash "$HERE/node.sh" "$node"
    ) < /dev/null >> "$STATE/log/$node/node.log" 2>&1 &
    outer=$!
    wait_for 30 pgrep -P $outer -x catatonit
    pgrep -P $outer -x catatonit > "$STATE/$node/pid.new"
    mv "$STATE/$node/pid.new" "$STATE/$node/pid"
}

# import_image ARCHIVE [NODE...]: by default, into every node.
import_image() {
    local archive=$1 node
    shift
    (($#)) || set -- "${NODES[@]}"
    wait_for 600 test -e "$STATE/ready"
    for node; do
        # Pruning drops the packed layers, which would double the disk. No import may be under way.
        flock "$STATE/$node/importing" "$HERE/enter" "$HERE/node" run "$node" sh -c \
            'ctr -n k8s.io images import "$0" && ctr -n k8s.io content prune references' "$archive" > /dev/null
    done
}
