"""The guest server: OSWorld's guest API, and a route that takes a whole step."""
