"""HybridCUA's experiment, small enough for a CPU: does GRPO teach when to use the shell?"""
