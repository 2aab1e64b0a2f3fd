# @package _global_
# What the presets of the experiment that fits a CPU share: one command a task, and no screenshots.
agent: {mode: cli, max_steps: 1, max_images: 0}
desktop: {width: 640, height: 480}
concurrency: 8
