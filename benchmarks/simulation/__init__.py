"""A simulation: the real scheduler and Redis under 10,000 running episodes, and then 30,000.

The workers are simulated. They have no desktops, call no model and store nothing, but they do to
Redis what real ones do: they take Celery's messages, reserve, claim, beat and commit. The larger
farm has more runs as well as more workers, and a client follows each run over HTTP.
"""

STEPS = 15
EPISODE_SECONDS = 62
"""With a tenth more slots than episodes to run, this ends a few more than that many a minute."""

BEATS = "simulation:beats"
"""Each fleet's count, in Redis. If the simulated workers fell behind, the load would be light."""
