"""The sandbox init: the first process of a sandbox, a VM or a pod.

It starts the X server and the guest server, and runs graders out of the agent's reach. `sandbox`,
`vm` and `pod` are its entry points on each backend.
"""
