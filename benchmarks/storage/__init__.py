"""What trajectories cost: their bytes, objects and time, opening a frame, and deleting a run."""
