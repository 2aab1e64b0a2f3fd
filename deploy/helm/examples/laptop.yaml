# Two desktops at once on one node with 4 cores and 8 GB, such as kind's, k3d's or minikube's.
#   helm install farm deploy/helm/deskfarm -f deploy/helm/examples/laptop.yaml --set global.registry=...
# The cluster must enforce NetworkPolicy. minikube does with `minikube start --cni=calico`.

scheduler:
  resources:
    requests: {cpu: 100m, memory: 192Mi}

workers:
  slots: 2
  warmDesktops: 1
  drainSeconds: 10
  resources:
    requests: {cpu: 100m, memory: 256Mi}

desktops:
  isolation:
    listener: {replicas: 1}

monitoring:
  prometheus:
    storage: {size: 2Gi}

redis:
  storage: {size: 1Gi}
  resources:
    requests: {cpu: 50m, memory: 64Mi}

minio:
  storage: {size: 10Gi}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
