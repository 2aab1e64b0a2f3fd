# The control plane and DNS. The first node's node.sh sources this.
P=$STATE/kube/pki
cat >kubeadm.yaml <<X
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "$CONTROL_IP"}
nodeRegistration: {name: node1, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$KUBERNETES     # pinned, or kubeadm asks the internet
certificatesDir: $P
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: "$SERVICE_RANGE"}
X
kubeadm init phase certs all --config kubeadm.yaml >"$LOGS/kubeadm.log" 2>&1
kubeadm init phase kubeconfig all --config kubeadm.yaml --kubeconfig-dir "$STATE/kube" >>"$LOGS/kubeadm.log" 2>&1
for node in "${NODES[@]}"; do
  kubeadm kubeconfig user --config kubeadm.yaml --client-name "system:node:$node" --org system:nodes \
    >"$STATE/kube/$node.conf" 2>>"$LOGS/kubeadm.log"
done

start etcd etcd --data-dir etcd --unsafe-no-fsync \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
start apiserver kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$CONTROL_IP \
  --service-cluster-ip-range=$SERVICE_RANGE --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction \
  --client-ca-file="$P/ca.crt" --tls-cert-file="$P/apiserver.crt" --tls-private-key-file="$P/apiserver.key" \
  --kubelet-client-certificate="$P/apiserver-kubelet-client.crt" --kubelet-client-key="$P/apiserver-kubelet-client.key" \
  --kubelet-preferred-address-types=InternalIP --service-account-issuer=https://kubernetes.default.svc.cluster.local \
  --service-account-key-file="$P/sa.pub" --service-account-signing-key-file="$P/sa.key"
wait_for 300 kubectl get --raw /readyz; say "API server ready"
# Without this, kubectl logs and exec answer Forbidden.
kubectl create clusterrolebinding apiserver-kubelet --clusterrole=system:kubelet-api-admin --user=kube-apiserver-kubelet-client
start controller kube-controller-manager --kubeconfig="$STATE/kube/controller-manager.conf" --leader-elect=false --secure-port=0 \
  --use-service-account-credentials --service-account-private-key-file="$P/sa.key" --root-ca-file="$P/ca.crt" \
  --flex-volume-plugin-dir="$STATE/flex"
start scheduler kube-scheduler --kubeconfig="$STATE/kube/scheduler.conf" --leader-elect=false --secure-port=0

cat >Corefile <<X
cluster.local:53 in-addr.arpa:53 {
  bind $CONTROL_IP
  errors
  ready 127.0.0.1:8181
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $KUBECONFIG
    pods insecure
  }
}
.:53 {
  bind $CONTROL_IP
  template ANY ANY {
    rcode NXDOMAIN
  }
}
X
start coredns coredns -conf Corefile
