# These go under the key `inference` of the farm's values.

# `policy=vllm policy.model=M` uses the pool whose `model` is M. A pool takes any key of `defaults`,
# and at most one of these sources:
#
#   (none)  Replicas download `model` from the Hugging Face Hub. Put HF_TOKEN in `env`, and set
#           `cacheClaim` to download only once.
#   hub     Replicas download this id, and serve it under the name `model`.
#   volume  Replicas read a folder of your claim, which all of their nodes must be able to mount.
#   store   Each replica copies a folder of the farm's bucket to its node's disk at every start. The
#           folder holds the model's plain files, so any S3 client can fill it:
#             aws s3 sync ./checkpoint s3://deskfarm/models/tuned-3 --endpoint-url http://localhost:9000
#   urls    You run the servers, and the chart starts nothing. `keySecret` names their key.
#
# A replica does not notice files that change under it. To change weights without a restart, publish
# them, and see `weights` below. Replicas run as user 2000.
pools: {}
  # small:
  #   model: Qwen/Qwen3-VL-8B-Instruct      # From the Hub, under this id.
  #   replicas: 4
  # renamed:
  #   model: baseline
  #   hub: Qwen/Qwen3-VL-32B-Instruct
  #   gpus: 2
  # tuned:
  #   model: tuned-7
  #   volume: {claim: checkpoints, path: tuned/step-700}
  # kept:
  #   model: tuned-3
  #   store: models/tuned-3                 # A folder of the farm's bucket.
  # trained:
  #   model: Qwen/Qwen3-VL-4B-Instruct
  #   weights: [lora]                       # Also serves the adapters that are published for it.
  # own:
  #   model: my-model
  #   urls: [http://gpu-1:8000/v1, http://gpu-2:8000/v1]   # Servers that you run.

# A pool's own key replaces the one here, whole.
defaults:
  # 0 keeps the pool's name and frees its GPUs. The pool's runs wait, and stop if that lasts.
  replicas: 1
  # GPUs for each replica, which never spans nodes. 0 asks for none, and needs an image for CPUs.
  gpus: 1
  gpuResource: nvidia.com/gpu
  # GPUs that share each layer. 0 means all of the replica's. With fewer, they also form a pipeline.
  tensorParallel: 0
  # Screenshots in one prompt. A run whose agent.max_images is higher is refused. It applies to
  # `urls` only if the pool sets it.
  maxImages: 5
  # No episode starts while this many requests wait at each replica. 0 holds none back.
  queue: 8
  # The kinds of published weights that runs may name in policy.weights: [lora], [full] or both. A
  # pool that takes full weights serves one line of weights at a time.
  weights: []
  maxLoraRank: 64
  # Adapters in one batch. Calls for more versions than this wait.
  maxLoras: 4
  # Of the proxy that loads published weights, beside each replica. It keeps up to three versions of
  # full weights on the node's disk, which is 53Gi for a 9B model: request that as ephemeral-storage.
  proxyResources:
    requests: {cpu: 250m, memory: 512Mi}
  # More arguments for `vllm serve`, such as [--max-model-len=65536]. They win over the chart's,
  # with which the context is the longest that fits, and 128 requests run at once.
  args: []
  # More variables, as in a container's `env`, such as HF_TOKEN from a Secret.
  env: []
  # A Secret whose key `key` the servers ask for, and the farm sends.
  keySecret: ""
  image: vllm/vllm-openai:v0.32.0
  command: [vllm, serve]
  # A claim that keeps downloads and compiled kernels. Replicas on several nodes need ReadWriteMany.
  cacheClaim: ""
  # More of them, as in a pod and a container.
  volumes: []
  volumeMounts: []
  # How long a replica may take to download and load its model, before it is restarted.
  startupSeconds: 3600
  # How long a stopping replica may finish its requests.
  drainSeconds: 30
  # Replicas that an upgrade or a node's drain takes away at once. An upgrade needs no spare GPU.
  maxUnavailable: 1
  # /dev/shm, through which a replica's processes talk. It counts as the pod's memory.
  sharedMemory: 8Gi
  # The GPUs are added to these, which fit the clouds' smallest GPU nodes, of 4 cores and 16 GB.
  # Without cacheClaim, the node's disk holds both vLLM's image and the model.
  resources:
    requests: {cpu: "3", memory: 11Gi}
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  affinity: {}
  priorityClassName: ""
  runtimeClassName: ""

# Whether replicas admit only this release's pods, and `allowFrom`.
networkPolicy: true
# More of a NetworkPolicy's peers. A Prometheus of your own needs to be among them.
allowFrom: []
