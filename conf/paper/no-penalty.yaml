# @package _global_
# HybridCUA's ablation without the penalty on a failed command.
defaults: [train, _self_]
rollouts: {reward: {error_penalty: 0}}
