"""The one place where a benchmark's own code runs, with the code in its task files.

A benchmark gives us a `Program`: a module of ours, which adapts its code to our desktop and runs
beside it in a `Process`. That process has no network, and none of the farm's files or variables.
It reaches one desktop through forwarded ports, and a model only by asking the worker.
"""

from deskfarm.tasks.isolation import environment
from deskfarm.tasks.isolation.checkouts import CheckoutFormat
from deskfarm.tasks.isolation.confinement import Program, probe
from deskfarm.tasks.isolation.process import Process
from deskfarm.tasks.isolation.sources import functions_in

__all__ = ["CheckoutFormat", "Process", "Program", "environment", "functions_in", "probe"]
