"""An agent, a backend, a provider and a task format. `pyproject.toml` registers them."""
