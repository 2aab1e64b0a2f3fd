# @package _global_
# For `deskfarm sft`. It trains a LoRA adapter for SmolVLM-256M on the job chores-data.
name: chores-sft
model: HuggingFaceTB/SmolVLM-256M-Instruct
data: job:chores-data
epochs: 1
batch_size: 2
learner: {method: lora}
optimizer: {lr: 2.0e-3}
