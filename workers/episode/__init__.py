"""Running one episode. Read `runner`, `attempt`, `loop` and `grading`, in that order."""
