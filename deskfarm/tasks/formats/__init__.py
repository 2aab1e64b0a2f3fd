"""The built-in task formats, one package each."""
