# 1,000 VM desktops on spot nodes. What holds state, or many episodes, stays on stable ones.
#
# It expects nodes labelled pool=stable and pool=spot, the latter tainted spot=true:NoSchedule, with
# nested virtualisation and a device plugin for /dev/kvm. Without KVM, set backends to [pod].
# A preempted desktop costs its episode no attempt. docs/guides/kubernetes.md has the arithmetic.

scheduler:
  replicas: 2
  nodeSelector: {pool: stable}
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

workers:
  replicas: 25
  slots: 40
  warmDesktops: 4
  drainSeconds: 600
  nodeSelector: {pool: stable}
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 6Gi}

desktops:
  backends: [vm, pod]
  createsPerSecond: 2
  # Those at work, the warm ones, each node's canary, and room for those that are ending.
  quota: {pods: 1300}
  vm:
    kvmResource: devices.kubevirt.io/kvm
    nodeSelector: {pool: spot}
    tolerations: &spot
      - {key: spot, operator: Equal, value: "true", effect: NoSchedule}
  pod:
    nodeSelector: {pool: spot}
    tolerations: *spot

redis:
  nodeSelector: {pool: stable}
  storage: {size: 32Gi}
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {memory: 8Gi}

minio:
  nodeSelector: {pool: stable}
  storage: {size: 8Ti}
  resources:
    requests: {cpu: "4", memory: 8Gi}
    limits: {memory: 16Gi}
