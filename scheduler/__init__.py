"""The scheduler: what may run, what runs next, and what is kept. `api/` serves it over HTTP."""
