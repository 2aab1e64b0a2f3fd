"""The first process of a sandbox, a VM or a pod, which starts the server and runs graders."""
