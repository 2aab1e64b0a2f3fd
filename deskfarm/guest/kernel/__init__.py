"""The code agent's kernel, and what an interface repository needs inside a desktop.

The worker uploads this package, so no image holds it. It needs Python 3.10 and the rest of the
guest. For each message the worker runs `client`, which passes the message to the long-lived
`manager`. The manager owns the kernel (`cells`) and the endpoint for tools' model requests
(`model_proxy`).
"""
