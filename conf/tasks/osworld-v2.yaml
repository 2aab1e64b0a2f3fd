# @package _global_
# OSWorld V2's 108 tasks, from what `deskfarm import osworld-v2` stored.
# Actions come in batches: agent.batch=false is V2's "single" mode.
tasks:
  suite: osworld-v2
desktop:
  backend: vm
  image: osworld-v2-disk
  kvm: true
  cpus: 4
  memory_mb: 16384
  disk_mb: 102400
  network: true
waits:
  after_setup: 60
  after_action: 2
  before_grading: 20
agent:
  max_steps: 500
  max_seconds: 86400
  ask_user: true
