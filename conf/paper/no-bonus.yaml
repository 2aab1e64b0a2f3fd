# @package _global_
# HybridCUA's ablation without the bonus for the preferred interface.
defaults: [train, _self_]
rollouts: {reward: {cli_bonus: 0}}
