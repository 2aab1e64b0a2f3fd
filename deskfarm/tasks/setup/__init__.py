"""OSWorld's set-up steps, which every format may use, and what performs them."""
