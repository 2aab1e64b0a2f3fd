# @package _global_
# HybridCUA's supervised stage, for one machine with 8 GPUs. It has never been run.
# The batch, the epochs and the rate are the defaults. Needs `data`.
model: Qwen/Qwen3.5-9B
learner: {method: full}
checkpoints: {every: 50}
