"""Training after HybridCUA, which teaches an agent when to use the GUI and when the command line.

There are four jobs. `label/` finds each task's better interface, `dataset/` makes supervised data,
`sft.py` fine-tunes on that data, and `train.py` runs GRPO on batches from `rollouts/`. The last two
reach torch only through `learner_group.py`, which drives `learner/`, and through `memory/`, which
fits them to the machine first.
"""
