"""The routes that the viewer reads. No reply grows with the number of a run's episodes."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from deskfarm.analysis.comparison import Comparison
from deskfarm.analysis.summary import Report
from deskfarm.core.model import Model
from deskfarm.core.names import Name
from deskfarm.scheduler.services import Services
from deskfarm.scheduler.viewer.episode_view import UNSHOWN, EpisodeView, story_of
from deskfarm.scheduler.viewer.figures import Figures, Fresh
from deskfarm.scheduler.viewer.rows import Row, Selection
from deskfarm.scheduler.viewer.run_cache import RunCache


class Window(Selection):
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=500)


class Listing(Model):
    total: int
    """Of all that fit the filters."""
    rows: list[Row]
    choices: dict[str, list[str]]
    """The values that `domain` and `stop` take in this run."""


class Neighbours(Model):
    position: int | None = None
    before: str | None = None
    after: str | None = None


def browsing(services: Services) -> APIRouter:
    router, shelf, figures = APIRouter(), RunCache(services.runs), Figures(services.runs)

    @router.get("/{name}/episodes")
    def list_episodes(name: Name, window: Annotated[Window, Query()]) -> Listing:
        selection = Selection(**window.model_dump(exclude={"offset", "limit"}))
        rows, choices = shelf.open(name).select(selection)
        shown = rows[window.offset : window.offset + window.limit]
        return Listing(total=len(rows), rows=shown, choices=choices)

    @router.get("/{name}/episodes/{episode}", response_model=EpisodeView)
    def read_story(name: Name, episode: str) -> Response:
        story = story_of(services, name, episode)
        return Response(story.model_dump_json(exclude=UNSHOWN), media_type="application/json")

    @router.get("/{name}/episodes/{episode}/neighbours")
    def find_neighbours(
        name: Name, episode: str, selection: Annotated[Selection, Query()]
    ) -> Neighbours:
        ids = [None, *(row.id for row in shelf.open(name).select(selection)[0]), None]
        if episode not in ids:
            return Neighbours()
        at = ids.index(episode)
        return Neighbours(position=at - 1, before=ids[at - 1], after=ids[at + 1])

    @router.get("/{name}/figures")
    def read_report(name: Name) -> Fresh[Report]:
        return figures.report(name)

    @router.get("/{name}/comparison")
    def read_comparison(
        name: Name, other: Annotated[list[Name], Query(max_length=200)]
    ) -> Fresh[Comparison]:
        """`name` is the baseline."""
        return figures.comparison(name, *other)

    return router
