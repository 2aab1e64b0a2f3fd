"""The one place where a benchmark's own code runs, including the code in its task files.

Each format supplies a `Program`: a module of ours that adapts the benchmark's code to our desktop,
and runs beside that code in a confined `Process`. The process has no network, and none of the
farm's files or variables. It reaches one desktop through forwarded ports, and a model only through
the worker.
"""

from deskfarm.tasks.isolation import grader_venv
from deskfarm.tasks.isolation.checkouts import CheckoutFormat, functions_in
from deskfarm.tasks.isolation.confinement import Program, probe
from deskfarm.tasks.isolation.process import Process

__all__ = ["CheckoutFormat", "Process", "Program", "functions_in", "grader_venv", "probe"]
