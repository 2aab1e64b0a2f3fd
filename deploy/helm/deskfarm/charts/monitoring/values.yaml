# These go under the key `monitoring` of the farm's values. Prometheus and Grafana also take
# `nodeSelector`, `tolerations`, `affinity` and `priorityClassName`.

scrapeSeconds: 15

# Whether Prometheus and the scheduler's metrics admit only this release's pods, and `allowFrom`.
networkPolicy: true
# Peers, as in a NetworkPolicy's `from`.
allowFrom: []

prometheus:
  enabled: true
  # With enabled: false, where Grafana and KEDA reach your own. See also serviceMonitor.
  url: ""
  image: prom/prometheus:v3.5.0
  retention: 15d
  # With no size, the history lasts only as long as the pod.
  storage: {size: 20Gi, className: ""}
  # Each is HOST:PORT. Without one, alerts show on the farm's dashboard and notify nobody.
  alertmanagers: []
  # Servers that you run yourself, by their pool's name: {own: [gpu-1:8000, gpu-2:8000]}.
  vllmServers: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

grafana:
  enabled: true
  image: grafana/grafana:12.3.1
  # A Secret whose key `password` is that of the user `admin`. By default the chart generates one.
  adminSecret: ""
  # More variables, as in a container's `env`. Any of Grafana's settings can be one.
  env: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

# A ConfigMap of the dashboards. The sidecar of a Grafana of your own finds it by these labels.
dashboards:
  enabled: true
  labels: {grafana_dashboard: "1"}

# For the Prometheus operator. `labels` are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# Has KEDA scale the workers to the episodes that could run, in place of workers.replicas.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 20
  # How long demand must have stayed lower before workers are stopped.
  idleSeconds: 600
