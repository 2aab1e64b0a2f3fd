"""Agent S4's method: an evolutionary search over an agent's tools, with its model frozen."""
