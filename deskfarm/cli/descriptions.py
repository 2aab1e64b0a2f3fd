"""The commands' descriptions that have several paragraphs. `--help` prints them as they are."""

REPORT = """\
Print a run's figures. They are given for the whole run, by domain and by stop
reason.

In JSON and CSV, `success_range`, `partial_range` and `pass_at_range` count
each missing score as 0 and as 1, while `success_rate`, `partial_score` and
`pass_at` cover only scored episodes. `success_rate_of_all` and
`partial_score_of_all` are the ranges' lower ends, and `success_interval` and
`partial_interval` surround the whole range. In CSV, text that looks like a
formula gets a leading `'`.

A step's purpose is guessed. A drag is `spatial`, and a shell command that
writes is `edit`. Next, the first known English verb in the agent's sentence
decides. Other shell commands are `navigate` before the first edit and `verify`
after it, typing is `edit`, and the rest is `navigate`.
"""

EXPORT = """\
Write a run's ended episodes to files. An export appears only when it is whole,
and never replaces an existing path.

`parquet` has a row for each step, or one for an episode without steps. A row
has the episode's fields, `instruction`, `step`, `image` (the screen before the
step), `reply`, `finish_reason`, `slip`, `actions`, `tools`, `token_ids` and
`logprobs`. The code agent saw `image` only if it requested a screenshot.

`osworld` has a folder `DOMAIN/ID/` for a task's first sample, and `ID.1/` for
the next. Each holds `traj.jsonl`, the screenshot after each step, and
`result.txt`, or `error.txt` without a score. A step's `info` has its `slip`
and `finish_reason`.

`atif` is Harbor's format. `EPISODE/agent/` holds `trajectory.json` and its
`images/`. A step has the reply, reasoning, tool calls, results, tokens and
cost, though the model may have seen shorter output and smaller screenshots.
Summaries and tools' model calls are subagents. The episode's result is under
`extra`, where `score` is null unless `status` is `scored`. No key or server's
URL is exported from the settings.

`gif` shows each screen with the agent's clicks and words.
"""

MCP = """\
Serve a desktop to an MCP client, over standard input and output. The client
starts a task, acts, and finishes it, and each episode is recorded and graded
once.

`list_tasks`, `start_task`, `status` and `screenshot` are not steps, and
`agent.max_images=0` withholds `screenshot`. The other tools are:

- `click`, `move`, `drag`, `scroll`, `type_text` and `press_keys`, with
  `agent=hybrid` or `gui`;
- `shell`, with `agent=hybrid` or `cli`;
- `python`, with `agent=code`;
- `ask_user`, with `agent.ask_user`;
- `wait` and `finish`, always.
"""

CHECK_TASKS = """\
Check that each solution scores 1, and that neither doing nothing nor a near
miss does. The tasks are played on real desktops, and the exit code is 1 if any
is wrong.

Two near misses are made from one solution:

- The solution stops before its last step that changes a file. If that step is
  a gesture, or no file changes, under half of its gestures are played.
- The solution is followed by overwriting a file that set-up made, and that
  neither the instruction nor the solution names.

A near miss is skipped if there is no such step or file, and on Windows.
"""
