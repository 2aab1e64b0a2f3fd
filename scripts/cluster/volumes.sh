# Nothing here provisions volumes, so a few wait to be claimed. Every node can mount them.
kubectl create -f - <<X
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: kubernetes.io/no-provisioner
X
for volume in volume-{1..24}; do
  mkdir -p "/var/lib/volumes/$volume"
  cat <<X
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $volume}
spec:
  storageClassName: local
  capacity: {storage: 1Ti}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/volumes/$volume}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}
X
done | kubectl create -f -
