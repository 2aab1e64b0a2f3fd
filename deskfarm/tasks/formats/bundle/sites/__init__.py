"""The self-hosted sites of CUA-Gym's web tasks.

A desktop gets no network for them. Each site appears on the desktop's loopback, from which a
reverse tunnel carries requests to the worker. `proxy` forwards them to the one address that the
operator set.
"""
