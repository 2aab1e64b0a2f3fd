"""Runs inside a desktop: the code agent's kernel, and what an interface repository needs there.

The worker uploads it, so no image holds it. It needs Python 3.10, and of ours only the guest.
`client` carries one message to the `steward`, which outlives it and owns the kernel and the relay.
"""
