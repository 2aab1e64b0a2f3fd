# @package _global_
# For `deskfarm train`. It takes four steps of GRPO from the job chores-sft.
defaults: [common, _self_]
name: chores-grpo
start: job:chores-sft
tasks: {path: chores/train}
agent: {prompt: Use the shell.}
policy: {model: HuggingFaceTB/SmolVLM-256M-Instruct, max_tokens: 100, server_args: [--max-num-seqs=16]}
concurrency: 16
# On a CPU, vLLM answers several times faster with whole weights than with an adapter.
learner: {method: full}
optimizer: {lr: 3.0e-6}
steps: 4
rollouts: {groups: 3, group_size: 4, staleness: 1}
checkpoints: {every: 4}
evaluation: {tasks: {path: chores-held-out/train}}
