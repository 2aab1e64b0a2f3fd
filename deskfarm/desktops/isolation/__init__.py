"""Checking that a cluster enforces NetworkPolicy: the chart's programs, and a worker's duties."""
