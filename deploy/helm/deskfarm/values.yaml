# Every component also takes `nodeSelector`, `tolerations`, `affinity` and `priorityClassName`.
# The keys `inference` and `monitoring` are described in charts/*/values.yaml.

global:
  # Required: where deploy/images/build.py pushed the images, such as registry.example.com/team.
  registry: ""
  # Their tag. By default, the chart's appVersion.
  tag: ""
  imagePullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace. Desktops' and jobs' namespaces get copies.
  imagePullSecrets: []
  # A Secret of yours with the keys token, redis-password, store-access-key and store-secret-key.
  # By default the chart generates one. Set this under Argo CD, which cannot read the old one back.
  existingSecret: ""
  store:
    # Your own S3 bucket, as https://HOST/BUCKET[/PREFIX]. Set minio.enabled to false with it.
    url: ""
    region: ""
    # A Secret with its keys, store-access-key and store-secret-key.
    secret: ""

# A Secret whose key users.yaml names more tokens than the admin's.
usersSecret: ""
# A Secret of policy servers' keys: each key is NAME.json, and holds {"url": ..., "key": ...}.
credentialsSecret: ""
# A Secret whose key accounts.yaml holds the Google account and proxies that some tasks need.
accountsSecret: ""
# Where workers find the sites of CUA-Gym's web tasks, such as {slack: "http://slack.sites:8012"}.
sites: {}
# A run's policy.url and judge.url, and a task's downloads, reach only public addresses and the
# chart's own pools. List any other host here, as a name, *.name, an address or a CIDR range. A name
# or an address may have a port, such as vllm.models.svc:8000.
allowedHosts: []

scheduler:
  # Schedulers hold no state, so any number may run. With two, either may die unnoticed.
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  # More variables, as in a container's `env`.
  env: []

ingress:
  enabled: false
  host: ""
  className: ""
  # The Secret with the host's certificate. Without one, tokens cross the network in the clear.
  tlsSecret: ""
  # Let the controller pass uploads of 256 MiB, and requests that wait a minute for results.
  annotations: {}

workers:
  replicas: 1
  # Episodes that each worker runs at once. The farm holds replicas x slots of them.
  slots: 8
  # Desktops that each worker starts ahead of need, while it has work.
  warmDesktops: 2
  # How long one of those is kept unused.
  warmSeconds: 120
  # How long a stopping worker lets its episodes go on before it hands them back.
  drainSeconds: 60
  # OSWorld's graders are confined with bubblewrap, which the default seccomp and AppArmor profiles
  # forbid. This lifts both from the workers, which stay non-root and without capabilities.
  osworldGraders: false
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}
  env: []

desktops:
  # The chart creates it. By default, RELEASE-desktops.
  namespace: ""
  # What `desktop=` may be: pod, vm or both. The first is the default.
  backends: [pod]
  # For each worker.
  createsPerSecond: 5
  # How long a worker is silent before the others delete its desktops.
  orphanSeconds: 60
  # A ResourceQuota's `hard`, such as {pods: 1000}. A run that meets it waits, and says why.
  # Each node's canary counts against it too.
  quota: {}
  # A canary pod on each node, and then each desktop, must fail to reach the chart's listener.
  isolation:
    # With false nothing is checked, so on a cluster that does not enforce NetworkPolicy agents have
    # its whole network, and a cloud's metadata service. Every run's report then says so.
    required: true
    # How long a new pod may stay open. After it, an open canary stops all desktops from starting.
    graceSeconds: 30
    # It runs where the workers do. While none answers, no desktop starts.
    listener:
      replicas: 2
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 256Mi}
  # For runs with desktop.network=true.
  internet:
    nameservers: [1.1.1.1, 8.8.8.8]
    # Private and link-local ranges are always closed. Add any public address of the cluster's,
    # such as its nodes' or its API server's. They are closed to policy.url and downloads too.
    closedRanges: []
  pod:
    # What `desktop.image=` may be. Each is REGISTRY/deskfarm-desktop-NAME.
    images: [base]
    # What the scheduler sets aside for a desktop. The run's desktop.memory_mb is its limit.
    requests: {cpu: 250m, memory: 512Mi}
    # Such as gvisor or kata.
    runtimeClassName: ""
  vm:
    # Each is REGISTRY/deskfarm-vm-NAME, which holds QEMU and the disk.
    images: [base]
    # A claim in the desktops' namespace, with disks of your own. It takes the place of the
    # images' /var/cache/deskfarm, and every VM then runs from REGISTRY/deskfarm-vm.
    disksClaim: ""
    # Your own qcow2 files on that claim, by the name that `desktop.image=` gives them, such as
    # {ubuntu: Ubuntu.qcow2}.
    ownDisks: {}
    # A claim there that every VM pod may write. The first to boot saves a snapshot on it, and the
    # rest restore that. Without it, a pod boots unless its image holds a snapshot that suits it.
    # It also keeps imported disks, which each pod would otherwise fetch anew.
    snapshotsClaim: ""
    # The resource by which a device plugin gives /dev/kvm, such as devices.kubevirt.io/kvm.
    # Without it QEMU emulates the processor, which is many times slower.
    kvmResource: ""
    # The id of the group that owns /dev/kvm on the nodes, unless everyone may open it.
    kvmGroup: 0
    requests: {cpu: "1", memory: 2Gi}
    runtimeClassName: ""
  # Machines that you run, for desktop=attach. See docs/attach.md.
  attach:
    # By the name that `desktop.image=` gives them. Each has `hosts` and `reset`, and may have
    # `platform`, `resetSeconds`, `width` and `height`.
    pools: {}
    # A Secret with the reset commands' scripts and keys. Workers have it in /etc/deskfarm/reset.
    resetSecret: ""

# Long jobs that are started with --cluster. Each is a Kubernetes Job.
jobs:
  # The chart creates it. By default, RELEASE-jobs.
  namespace: ""
  # How often a pod may crash or run out of memory before its job fails. Evictions do not count.
  restarts: 6
  # More variables for every job, such as HF_TOKEN or WANDB_API_KEY from a Secret in that namespace.
  env: []
  # A claim in that namespace which keeps downloaded models from one pod to the next.
  cacheClaim: ""
  gpuResource: nvidia.com/gpu
  # For label, dataset and evolve, which only drive the farm.
  light:
    enabled: true
    # By default, REGISTRY/deskfarm.
    image: ""
    resources:
      requests: {cpu: 250m, memory: 512Mi}
      limits: {memory: 8Gi}
  # For sft, train and synthesize, which need PyTorch. Build with --trainer first.
  trainer:
    enabled: false
    # By default, REGISTRY/deskfarm-trainer.
    image: ""
    # What a job gets without --gpus, and the most that it may ask for.
    gpus: 1
    maxGpus: 8
    # A checkpoint of full weights passes through the pod's disk, at about 14 bytes a parameter.
    resources:
      requests: {cpu: "4", memory: 32Gi, ephemeral-storage: 50Gi}
    runtimeClassName: ""

redis:
  enabled: true
  # With enabled: false, a Secret whose key `url` is your own Redis's. It must never evict keys.
  urlSecret: ""
  # For a rediss:// URL whose certificate a private CA signed: a Secret with the key ca.crt. End the
  # URL with ?ssl_ca_certs=/etc/deskfarm/redis/ca.crt.
  caSecret: ""
  image: redis:7.2.11-bookworm
  storage: {size: 8Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 4Gi}

minio:
  enabled: true
  # A maintained fork, since MinIO's own images can no longer be pulled anonymously.
  image: pgsty/silo:RELEASE.2026-09-16T00-00-00Z
  storage: {size: 100Gi, className: ""}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}

# Whether Redis and MinIO admit only this release's pods. Desktops have their policies regardless.
networkPolicy: true
