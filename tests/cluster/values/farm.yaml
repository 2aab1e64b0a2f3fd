# Requests are tiny, so that everything fits on a node with two cores.
global: {registry: localhost, tag: test, imagePullPolicy: Never}

scheduler:
  replicas: 1
  resources: &tiny
    requests: {cpu: 50m, memory: 64Mi}

workers:
  slots: 2
  warmDesktops: 1
  warmSeconds: 5
  drainSeconds: 1
  resources: *tiny
  env:
    - {name: DESKFARM_LEASE_SECONDS, value: "15"}

desktops:
  orphanSeconds: 15
  isolation: {graceSeconds: 15, listener: {replicas: 1}}
  internet: {nameservers: [127.0.0.1]}
  pod:
    # The second was never built, so it cannot be pulled.
    images: [base, absent]
    requests: {cpu: 150m, memory: 256Mi}
  vm:
    # Only this node has the large images.
    nodeSelector: &first {kubernetes.io/hostname: node1}
    requests: {cpu: 300m, memory: 512Mi}

jobs:
  light: {resources: *tiny}
  trainer:
    enabled: true
    image: localhost/absent:test
    gpus: 0
    nodeSelector: *first
    resources: {requests: {cpu: 50m, memory: 64Mi, ephemeral-storage: 1Mi}}

redis: {image: "localhost/redis:test", resources: *tiny}
minio: {image: "localhost/minio:test", resources: *tiny}
# Any image with a Python will do.
imageCheck: {image: "localhost/deskfarm:test"}
