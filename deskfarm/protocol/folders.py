"""What the routes of a job's folders take."""

from deskfarm.core.jobs import JobPath
from deskfarm.core.model import Model
from deskfarm.core.weights import WeightsRef


class SavedFolder(Model):
    path: JobPath
    """A folder that the same job has saved."""


class PublishedFolder(Model):
    weights: WeightsRef


FolderSource = SavedFolder | PublishedFolder
