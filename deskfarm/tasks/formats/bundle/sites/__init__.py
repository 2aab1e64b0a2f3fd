"""The self-hosted sites of CUA-Gym's web tasks.

A desktop gets no network for them. Each appears on its loopback, where a relay hands requests to
the worker, and `proxy` passes them to the one address that the operator set.
"""
