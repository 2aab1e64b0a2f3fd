"""Running a local `vllm serve` for the length of a run."""
