"""The routes that only the viewer reads. No reply grows with the number of a run's episodes."""

import json
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from deskfarm.analysis.comparison import Comparison
from deskfarm.analysis.diagnosis import CAUSES
from deskfarm.analysis.summary import EXAMPLES, LISTED, Report
from deskfarm.core.errors import NotFound
from deskfarm.core.model import Model
from deskfarm.core.names import Name
from deskfarm.core.origins import BranchPoint
from deskfarm.desktops.isolation.survey import WAIVED
from deskfarm.protocol.leased_desktops import GIVEN_BACK, DesktopId
from deskfarm.protocol.runs import ApprovalRequest, RunInfo
from deskfarm.scheduler import viewer
from deskfarm.scheduler.api.auth import Caller
from deskfarm.scheduler.services import Services
from deskfarm.scheduler.viewer.episode_lists import EpisodeLists, Listing
from deskfarm.scheduler.viewer.episode_view import OMITTED_FIELDS, EpisodeView, episode_view
from deskfarm.scheduler.viewer.lineage import Lineage, lineage_of
from deskfarm.scheduler.viewer.opening import open_desktop
from deskfarm.scheduler.viewer.reports import Cached, ReportCache
from deskfarm.scheduler.viewer.rows import OUTCOME_NAMES, Selection

_FOLDER = Path(viewer.__file__).with_name("static")
# The host's own table of types may call a module plain text, which browsers refuse to run.
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}

# With no Trusted Types policy allowed, the browser itself refuses to parse any string as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_CONSTANTS = {
    "CAUSES": CAUSES,
    "GIVEN_BACK": GIVEN_BACK,
    "NO_ISOLATION": WAIVED,
    "OUTCOME_NAMES": OUTCOME_NAMES,
}


class Window(Selection):
    offset: int = Field(0, ge=0)
    limit: int = Field(50, ge=1, le=500)


class Neighbours(Model):
    position: int | None = None
    before: str | None = None
    after: str | None = None
    matched_steps: dict[str, int] = Field(default_factory=dict)
    """For each of the two that a search found by its steps, the first of those."""


class OwnedApprovalRequest(ApprovalRequest):
    owner: str
    """The owner of its run, who may decide it, as an admin may."""


class SentenceCount(Model):
    sentence: str
    models: list[str]
    episodes: int
    examples: list[str]


class Sentences(Model):
    groups: list[SentenceCount]
    """The largest groups of a judge's sentences."""
    episodes: int
    """How many episodes have a sentence."""


def viewer_run_routes(services: Services) -> APIRouter:
    router, lists, reports = APIRouter(), EpisodeLists(services.runs), ReportCache(services.runs)

    @router.get("/approvals")
    def list_approvals(run: Name | None = None) -> list[OwnedApprovalRequest]:
        """List the commands that wait for approval, each with who may decide it."""
        held, archive = services.live.approval_requests(run), services.runs.archive
        runs = filter(archive.has, {each.run for each in held})
        owners = {name: archive.record(name).owner for name in runs}
        return [
            OwnedApprovalRequest(**dict(e), owner=owners[e.run]) for e in held if e.run in owners
        ]

    @router.post("/desktops")
    def lease_at_step(point: BranchPoint, user: Caller) -> DesktopId:
        """Lease a desktop for the viewer, in the state after a step of a recorded episode."""
        return open_desktop(services, point, user)

    @router.get("/{name}/episodes")
    def list_episodes(name: Name, window: Annotated[Window, Query()]) -> Listing:
        """List one page of a run's episodes, filtered and sorted, for the viewer."""
        selection = Selection(**window.model_dump(exclude={"offset", "limit"}))
        return lists.listing(name, selection, window.offset, window.offset + window.limit)

    @router.get("/{name}/episodes/{episode}", response_model=EpisodeView)
    def read_episode_view(name: Name, episode: str) -> Response:
        """Read all that the viewer shows of one episode, whether or not it has ended."""
        view = episode_view(services, name, episode, lists.explained(name).by_episode.get(episode))
        return Response(view.model_dump_json(exclude=OMITTED_FIELDS), media_type="application/json")

    @router.get("/{name}/episodes/{episode}/neighbours")
    def find_neighbours(
        name: Name, episode: str, selection: Annotated[Selection, Query()]
    ) -> Neighbours:
        """Find the episodes before and after this one in the viewer's filtered list."""
        selected = lists.select(name, selection)
        ids = [None, *(row.id for row in selected.rows), None]
        if episode not in ids:
            return Neighbours()
        at = ids.index(episode)
        before, after = ids[at - 1], ids[at + 1]
        steps = {
            each: match.step for each, match in selected.matches.items() if each in (before, after)
        }
        return Neighbours(position=at - 1, before=before, after=after, matched_steps=steps)

    @router.get("/{name}/figures")
    def read_report(name: Name) -> Cached[Report]:
        """Read a run's report, for the viewer's charts."""
        return reports.report(name)

    @router.get("/{name}/sentences")
    def count_sentences(name: Name) -> Sentences:
        """Group what judges have written of a run's episodes, for the viewer."""
        explained = lists.explained(name)
        groups = [
            SentenceCount(
                sentence=group.sentence,
                models=group.models,
                episodes=len(group.explanations),
                examples=[each.episode for each in group.explanations[:EXAMPLES]],
            )
            for group in explained.groups[:LISTED]
        ]
        return Sentences(groups=groups, episodes=len(explained.by_episode))

    @router.get("/{name}/comparison")
    def read_comparison(
        name: Name, other: Annotated[list[Name], Query(max_length=200)]
    ) -> Cached[Comparison]:
        """Compare other runs with this one as the baseline, for the viewer."""
        return reports.comparison(name, *other)

    return router


def viewer_job_routes(services: Services) -> APIRouter:
    router, jobs = APIRouter(), services.jobs

    @router.get("/{name}/run-infos")
    def describe_runs(name: Name) -> list[RunInfo]:
        """Describe each of a job's runs, for the viewer."""
        return sorted(map(services.runs.info, jobs.runs(name)), key=lambda info: info.created)

    @router.get("/{name}/log/length")
    def count_lines(name: Name) -> int:
        """Count the lines of a job's log, for the viewer."""
        return jobs.stored(name).line_count()

    @router.get("/{name}/lineage")
    def read_lineage(name: Name) -> Lineage:
        """Read the variants of an `evolve` job and its winner, for the viewer."""
        return lineage_of(jobs.stored(name))

    return router


def static_routes() -> APIRouter:
    """The viewer's pages and scripts hold no data, and so need no token."""
    router = APIRouter(include_in_schema=False)
    files = {path.name: path for path in _FOLDER.iterdir() if path.suffix in _TYPES}

    @router.get("/viewer/constants.js")
    def constants() -> Response:
        """The values that the scripts share with Python, so that each is written only once."""
        lines = (f"export const {name} = {json.dumps(it)};\n" for name, it in _CONSTANTS.items())
        module = "".join(lines)
        return Response(module, media_type=_TYPES[".js"], headers=_HEADERS)

    @router.get("/viewer/{name}")
    def read(name: str) -> Response:
        if name not in files:
            raise NotFound("the viewer has no such file")
        path = files[name]
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix], headers=_HEADERS)

    @router.get("/")
    def index() -> Response:
        return read("index.html")

    return router
