"""The scheduler's HTTP API."""
