apiVersion: v2
name: deskfarm
description: A rollout farm for computer-use agents
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
dependencies:
  - {name: inference, version: 0.2.0}
  - {name: monitoring, version: 0.2.0}
