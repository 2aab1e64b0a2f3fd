"""The HTTP API's models, which the client and the scheduler share."""
