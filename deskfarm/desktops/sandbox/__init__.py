"""The `sandbox` backend: an X desktop under bubblewrap, on an overlay of the image."""
