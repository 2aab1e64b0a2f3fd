"""One Parquet file with a row for each step, whose `image` column `datasets` decodes."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from deskfarm.analysis.exports import Source, with_screens
from deskfarm.analysis.steps import total_use
from deskfarm.core.records import Episode
from deskfarm.core.references import digest_in

ROWS_A_GROUP = 100

_TEXT, _COUNT = pa.string(), pa.int64()
_ACTION = {
    **dict.fromkeys(("name", "kind", "command", "output", "stderr", "refusal", "notice"), _TEXT),
    "exit_code": _COUNT,
    "grid": pa.list_(_COUNT),
}
_OF_THE_EPISODE = {
    **dict.fromkeys(("task_id", "domain", "status", "stop_reason", "error"), _TEXT),
    "sample": _COUNT,
    "score": pa.float64(),
}
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("run", "episode", "instruction"), _TEXT),
        "branch": pa.struct({"run": _TEXT, "episode": _TEXT, "attempt": _TEXT, "step": _COUNT}),
        **_OF_THE_EPISODE,
        "step": _COUNT,
        "replayed": pa.bool_(),
        "image": pa.struct({"bytes": pa.binary(), "path": _TEXT}),
        **dict.fromkeys(("reply", "finish_reason", "slip"), _TEXT),
        "actions": pa.list_(pa.struct(_ACTION)),
        "tools": pa.list_(pa.struct({"tool": _TEXT, "calls": _COUNT, "errors": _COUNT})),
        "token_ids": pa.list_(_COUNT),
        "logprobs": pa.list_(pa.float64()),
    },
    metadata={"huggingface": json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})},
)


def write(source: Source, path: Path) -> None:
    rows = (row for episode in source.episodes for row in _rows(source, episode))
    with path.open("wb") as file, pq.ParquetWriter(file, _SCHEMA, compression="zstd") as writer:
        while group := list(islice(rows, ROWS_A_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, _SCHEMA))


def _rows(source: Source, episode: Episode) -> Iterator[dict[str, Any]]:
    shared = {
        "run": source.info.name,
        "episode": episode.id,
        "instruction": source.instruction(episode),
        "branch": episode.branch and episode.branch.model_dump(),
        **{name: getattr(episode, name) for name in _OF_THE_EPISODE},
    }
    if not episode.steps:  # A failed episode is never hidden.
        yield shared
    for number, (step, screen) in enumerate(with_screens(episode), start=1):
        call = step.reply
        sampled = None if step.replayed else call
        yield shared | {
            "step": number,
            "replayed": step.replayed,
            "image": screen and {"bytes": source.blob(screen), "path": f"{digest_in(screen)}.png"},
            "reply": call.text if call else step.text,
            "finish_reason": call and call.finish_reason,
            "slip": step.slip,
            "actions": [
                action.model_dump(include=set(_ACTION)) | {"grid": action.extent}
                for action in step.actions
            ],
            "tools": [
                {"tool": tool, **dict(use)}
                for tool, use in total_use(action.tools for action in step.actions).items()
            ],
            "token_ids": sampled and sampled.token_ids,
            "logprobs": sampled and sampled.logprobs,
        }
