"""Data that every layer shares: specs, tasks, records, errors, settings and limits."""
