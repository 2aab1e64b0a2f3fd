# @package _global_
# HybridCUA's GRPO, for one machine with 8 GPUs. It has never been run.
# The rewards, the batch and the update are the defaults. Needs `start` and `tasks.path`.
policy: {model: Qwen/Qwen3.5-9B}
learner: {method: full}
checkpoints: {every: 10}
