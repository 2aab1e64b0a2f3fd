"""Every size that the farm refuses to exceed. docs/running.md lists them for users."""

from deskfarm.core.errors import BadInput

MIB = 1024 * 1024

BUNDLE_BYTES = 256 * MIB
"""All the files of one task."""

BUNDLE_FILES = 1_000

ERRAND_OUTPUT_BYTES = 32 * MIB
"""All the files that one episode returns."""

TASK_FILE_BYTES = 16 * MIB
"""One task's JSON, one solution, or one index."""

INTERFACE_BYTES = 16 * MIB
"""All the files of one interface repository."""

INTERFACE_FILES = 1_000

INTERFACE_SETUP_SECONDS = 600

DOWNLOAD_BYTES = 1024 * MIB
"""One file that a task fetches from the web."""

GRADER_MEMORY_BYTES = 8192 * MIB
"""One process of a benchmark's own grader."""

OUTPUT_BYTES = 64 * 1024
"""What is kept of one action's stdout, and again of its stderr."""

TRANSFER_BYTES = 256 * MIB
"""One file, or one reply, fetched from a desktop."""

EPISODES_PER_RUN = 200_000

ACTIONS_PER_STEP = 64

ACTION_SECONDS = 180
"""One command, or one wait."""


def check_episodes(count: int) -> None:
    if count > EPISODES_PER_RUN:
        raise BadInput(
            f"that makes {count:,} episodes, and a run holds at most {EPISODES_PER_RUN:,}: "
            "lower samples, or split the tasks over several runs"
        )


COMMAND_BYTES = 120_000
"""One command. Linux passes no argument over 128 KiB."""

REPLY_BYTES = 32 * MIB
"""One reply of a policy server, with its token ids and logprobs."""

PROMPT_BYTES = MIB
"""A system prompt of the user's own."""

TEXT_CHARACTERS = 4096
"""Any other setting, and any argument of the command."""
