"""Makes supervised data: successful trajectories of three kinds, as rows to train a student on."""

from deskfarm.training.dataset.job import DatasetSummary, dataset
from deskfarm.training.dataset.spec import DatasetSpec

__all__ = ["DatasetSpec", "DatasetSummary", "dataset"]
