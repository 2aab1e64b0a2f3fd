"""In the confined process: `"examine_run_count": false`, for graders that are older than it.

Where a slide's text is cut into runs is an accident of typing and saving, so some tasks say not to
count them. The packaged release does not read that option, and gives every right answer 0.
"""

import functools
import importlib
import inspect
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

OPTION = "examine_run_count"

_RUN = "{http://schemas.openxmlformats.org/drawingml/2006/main}r"
_PROOFING = {"lang", "altLang", "dirty", "err", "noProof", "smtClean"}

Metric = Callable[..., float]


def with_option(metric: Metric, options: dict[str, Any]) -> Metric:
    """Both files are given to the metric with their like runs joined, which changes no slide."""
    if options.get(OPTION, True) or metric.__name__ != "compare_pptx_files":
        return metric
    if OPTION in inspect.getsource(metric):
        return metric

    @functools.wraps(metric)
    def compare(*paths: str | None, **given: Any) -> float:
        return metric(*(path and _joined(path) for path in paths), **given)

    return compare


def _joined(path: str) -> str:
    presentation = importlib.import_module("pptx").Presentation(path)
    for slide in presentation.slides:
        for run in list(slide.element.iter(_RUN)):
            before = run.getprevious()
            if (
                before is not None
                and before.tag == _RUN
                and _formatting(before) == _formatting(run)
            ):
                before.text += run.text
                run.getparent().remove(run)
    copy = str(Path(tempfile.mkdtemp(), Path(path).name))
    presentation.save(copy)
    return copy


def _formatting(run: Any) -> list[tuple[str, dict[str, str]]]:
    return [
        (part.tag, {key: value for key, value in part.attrib.items() if key not in _PROOFING})
        for part in run.get_or_add_rPr().iter()
    ]
