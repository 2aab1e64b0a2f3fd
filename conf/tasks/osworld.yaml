# @package _global_
# OSWorld's 369 tasks as its own runner plays them, from what `deskfarm import osworld` stored.
# The report lists each way in which a run still differs.
tasks:
  suite: osworld
  index: test_all.json
desktop:
  backend: vm
  image: osworld-disk
  kvm: true
  cpus: 4
  memory_mb: 4096
  disk_mb: 32768
  network: true
waits:
  after_setup: 60
  after_action: 2
  before_grading: 20
