# `deskfarm branch`. It starts from another run's settings, so nothing here has a default.
defaults:
  - tasks: null
  - agent: null
  - policy: null
  - desktop: null
  - _self_
