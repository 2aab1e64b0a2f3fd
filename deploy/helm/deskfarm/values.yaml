# Every component also takes `nodeSelector`, `tolerations`, `affinity` and `priorityClassName`.
# The keys `inference` and `monitoring` are described in charts/*/values.yaml.
# A value that the schema refuses fails the install, with its key.

global:
  # Required: where deploy/images/build.py pushed the images, such as registry.example.com/team.
  registry: ""
  # The images' tag. By default, the chart's appVersion.
  tag: ""
  imagePullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace. Desktops' and jobs' namespaces get copies.
  imagePullSecrets: []
  # A Secret of yours with the keys token, redis-password, store-access-key and store-secret-key.
  # By default the chart generates one. Set this under Argo CD or `helm template`, which cannot
  # read the generated keys back and would replace them.
  existingSecret: ""
  store:
    # Your own S3 bucket, as https://HOST/BUCKET[/PREFIX]. Set minio.enabled to false with it.
    # The server must honour If-None-Match, which the farm checks as it starts.
    url: ""
    region: ""
    # A Secret with its keys, store-access-key and store-secret-key. If neither this nor
    # existingSecret has them, pods open the bucket with their own identity, such as an IAM role.
    secret: ""
    # For the service accounts that need that identity: RELEASE-scheduler, RELEASE-worker and, with
    # pools, RELEASE-vllm. Desktops and jobs run under none of them.
    serviceAccount:
      # Such as {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/farm"}.
      annotations: {}
      labels: {}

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

# Publishes the scheduler's API and viewer, so that users need no port-forward.
ingress:
  enabled: false
  host: ""
  className: ""
  # The Secret with the host's certificate. Without one, tokens cross the network in the clear.
  tlsSecret: ""
  # The controller must pass requests of 256 MiB, and wait 5 minutes for a reply. The chart sets
  # that for ingress-nginx and F5's NGINX, and these annotations win over the chart's.
  annotations: {}

workers:
  replicas: 1
  # Episodes that each worker runs at once. The farm runs replicas x slots episodes.
  slots: 8
  # Desktops that each worker starts ahead of need, and sets its next episodes up on.
  warmDesktops: 2
  # How long a warm desktop is kept unused.
  warmSeconds: 120
  # How long a stopping worker lets its episodes go on before it requeues them, which spends no
  # attempt.
  drainSeconds: 60
  # OSWorld's graders are confined with bubblewrap, which the default seccomp and AppArmor profiles
  # forbid. This lifts both from the workers, which stay non-root and without capabilities.
  # The baseline Pod Security Standard forbids that. The workers' nodes must allow unprivileged user
  # namespaces, which on Ubuntu 24.04 takes kernel.apparmor_restrict_unprivileged_userns=0. Workers
  # also need the internet, since they fetch the files that OSWorld's tasks download.
  osworldGraders: false
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 4Gi}
  env: []

desktops:
  # The namespace of desktop pods, which the chart creates. By default, RELEASE-desktops.
  namespace: ""
  # What `desktop=` may be: pod, vm or both. The first is the default.
  backends: [pod]
  # The most pods that each worker creates in a second.
  createsPerSecond: 5
  # How long a worker is silent before the others delete its desktops. They do so by deleting the
  # Kubernetes Lease that owns its pods.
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
    # The listener runs where the workers do. A pod's check counts only if its worker reaches the
    # same listener just before and after, so no desktop starts while no listener answers.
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
  # A VM pod has one unprivileged container, which needs desktop.memory_mb plus 768 MB of memory.
  # Create the claims below in the desktops' namespace, which an uninstall then leaves in place.
  vm:
    # What `desktop.image=` may be. Each is REGISTRY/deskfarm-vm-NAME, with QEMU and the disk.
    images: [base]
    # A claim with your own disks, or with the folder `disks` of a cache that `deskfarm setup --vm`
    # filled. It replaces the images' /var/cache/deskfarm, and every VM then runs from
    # REGISTRY/deskfarm-vm, which holds only QEMU.
    disksClaim: ""
    # Your own qcow2 files on that claim, by the name that `desktop.image=` gives them, such as
    # {ubuntu: Ubuntu.qcow2}. To run OSWorld's tasks on one, build with --osworld-graders.
    ownDisks: {}
    # A ReadWriteMany claim that uid 1000 may write. The first pod to boot saves a snapshot on it,
    # and the rest restore that. Without it, a pod boots unless its image holds a suitable snapshot.
    # The claim also keeps imported disks, which each pod would otherwise fetch anew.
    snapshotsClaim: ""
    # The resource by which a device plugin gives /dev/kvm, such as devices.kubevirt.io/kvm.
    # Without it QEMU emulates the processor, which is many times slower.
    kvmResource: ""
    # The id of the group that owns /dev/kvm on the nodes, unless everyone may open it.
    kvmGroup: 0
    # This request is a guess, since VMs were never measured under KVM.
    requests: {cpu: "1", memory: 2Gi}
    runtimeClassName: ""
  # Machines that you run, for desktop=attach. See docs/guides/vms.md.
  attach:
    # By the name that `desktop.image=` gives them. Each has `hosts` and `reset`, and may have
    # `platform`, `resetSeconds`, `width` and `height`.
    pools: {}
      # office:
      #   platform: windows
      #   hosts: {win1: 10.0.4.11, win2: 10.0.4.12}
      #   reset: [python, /etc/deskfarm/reset/revert.py, "{name}"]
      #   resetSeconds: 600
    # A Secret with the reset commands' scripts and keys. Workers mount it at /etc/deskfarm/reset,
    # and run the commands in the farm's image, which has bash and Python.
    resetSecret: ""

# Long jobs that are started with --cluster. Each is a Kubernetes Job.
jobs:
  # The namespace of jobs' pods, which the chart creates. By default, RELEASE-jobs.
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
    resources:
      requests: {cpu: "4", memory: 32Gi, ephemeral-storage: 50Gi}
    # A job with several GPUs requests this much memory for each, within any limit above. GRPO of all
    # of an 8B or 9B model's weights needs an estimated 114Gi to 136Gi on 8 GPUs.
    memoryPerGpu: 24Gi
    # Checkpoints pass through /tmp, at 14 bytes a parameter, or 118Gi for a 9B model. With a size,
    # each pod gets a volume of its own there, in place of its node's disk.
    scratch: {size: "", className: ""}
    runtimeClassName: ""

redis:
  enabled: true
  # With enabled: false, a Secret whose key `url` is your own Redis's. That server must never evict
  # keys, so give it `maxmemory-policy noeviction`.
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
  # By default 100Gi, or 1Ti with jobs.trainer.enabled, since a checkpoint of a 9B model has 118Gi.
  # Kubernetes cannot change this after the install, so an upgrade keeps the size that it finds: to
  # grow the volume, edit the claim data-RELEASE-minio-0. Under Argo CD, which finds none, set one.
  storage: {size: "", className: ""}
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}

# Installs, upgrades and `helm test` first check that the farm's image can be pulled, and say why
# not. That runs in any image with Python 3.11 or later. With "", a wrong registry only times out.
imageCheck:
  image: python:3.11.13-alpine

# Whether Redis and MinIO admit only this release's pods and jobs. Desktops have their policies
# regardless.
networkPolicy: true
