"""The HTTP layer: routes, authentication and status codes. The decisions are in `scheduler/`."""
