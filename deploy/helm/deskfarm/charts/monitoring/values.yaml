# These go under the key `monitoring` of the farm's values. Prometheus and Grafana also take
# `nodeSelector`, `tolerations`, `affinity` and `priorityClassName`.
#
# To use your own Prometheus and Grafana, with the Prometheus operator:
#
#   monitoring:
#     prometheus: {enabled: false, url: "http://prometheus-operated.monitoring:9090"}
#     grafana: {enabled: false}
#     serviceMonitor: {enabled: true, labels: {release: kube-prometheus-stack}}
#     prometheusRule: {enabled: true, labels: {release: kube-prometheus-stack}}
#   inference:
#     allowFrom:
#       - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
#
# Without the operator, scrape the pods' ports `metrics` and `vllm` at /metrics, and `s3` at
# /minio/v2/metrics/cluster. Add the labels `farm` (NAMESPACE/RELEASE), `component` (from
# app.kubernetes.io/component) and `pool` (from deskfarm/pool). Every query selects by `farm`, so
# several farms can share a Prometheus.
#
# MinIO admits only the release's pods. To scrape it from elsewhere, add a NetworkPolicy of your own,
# or set the farm's top-level `networkPolicy` to false. With your own bucket, the store's panels stay
# empty and its alerts never fire.

scrapeSeconds: 15

# Whether Prometheus and the scheduler's metrics admit only this release's pods, and `allowFrom`.
# With KEDA enabled, Prometheus admits KEDA's operator too. Without the chart's Prometheus, or with a
# ServiceMonitor, the scheduler's metrics port is left open for your own Prometheus.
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
# Without a sidecar, import the files in dashboards/ and choose a data source.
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

# KEDA, which you install, replaces workers.replicas. It keeps one worker for each workers.slots
# episodes that run or could run. Episodes that a run's `concurrency`, an outage or a pool holds back
# do not count. A worker that is scaled away requeues its episodes after workers.drainSeconds.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 20
  # How long demand must have stayed lower before workers are stopped.
  idleSeconds: 600
