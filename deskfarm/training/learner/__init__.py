"""All that touches torch. Jobs reach it through `deskfarm.training.learner_group`."""
