# @package _global_
# For `deskfarm dataset`. The teacher is each task's reference solution.
defaults: [common, _self_]
name: chores-data
tasks: {path: chores/train}
agent: {prompt: Use the shell.}
policy: {kind: reference}
