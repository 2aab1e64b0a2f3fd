"""All the code that imports torch. Jobs reach it through `deskfarm.training.learner_group`."""
