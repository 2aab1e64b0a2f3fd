"""HybridCUA's experiment, small enough for a CPU: does GRPO teach when to use the shell?

Eleven runs on validation tasks chose the settings:

- An update moves every task towards one interface faster than it tells tasks apart. Batches
  therefore take balanced tasks in order, and Adam has no momentum and a falling rate.
- A rate of 6e-5 destroyed the reply format of a less trained start. The arms use 5e-5.
- After one epoch of SFT, a reply's sentence did not yet decide its action, and that noise swamped
  the gradient. The arms start after two epochs.
"""
