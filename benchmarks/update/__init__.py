"""One GRPO update on real episodes with several screenshots in each prompt: ours beside TRL's."""
