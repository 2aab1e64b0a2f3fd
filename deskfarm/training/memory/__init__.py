"""The memory plan, which fits `sft` and `train` to their machine before anything loads.

`machine.py` and `survey.py` read the hardware and the model's config into the types of `inputs.py`.
`workload.py`, `estimates.py`, `planner.py` and `advice.py` decide, and do no I/O. `job.py` applies
the plan, and `shortages.py` names the setting to change if something runs out all the same.
"""

from deskfarm.training.memory.job import planned, preview

__all__ = ["planned", "preview"]
