"""Episodes of known score through a real farm whose parts die. See docs/reliability.md."""
