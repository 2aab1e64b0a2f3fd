"""What the worker sends into a machine that has only OSWorld's guest server."""
