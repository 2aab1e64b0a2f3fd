"""Long jobs: which process holds each one, and the Kubernetes Jobs that can run them."""
