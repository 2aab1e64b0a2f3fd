"""What runs in a confined process beside a benchmark's code. It imports nothing else of ours."""
