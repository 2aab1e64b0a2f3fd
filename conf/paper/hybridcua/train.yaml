# @package _global_
# HybridCUA's GRPO, for one machine with 8 GPUs. Needs `start` and `tasks.path`.
defaults: [/paper/train, /agent/hybridcua@agent, _self_]
steps: 120
agent: {layout: hybridcua-rl, fail_rule: ignored}
policy: {extra_body: {chat_template_kwargs: {enable_thinking: false}}}
desktop: {image: osworld, network: true}
