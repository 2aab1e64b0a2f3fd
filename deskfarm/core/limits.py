"""Every size that the farm refuses to exceed. The manual's reference lists them from here."""

from deskfarm.core.errors import BadInput

MIB = 1024 * 1024

BUNDLE_BYTES = 256 * MIB
"""All the files of one task. A larger task is refused."""

BUNDLE_FILES = 1_000
"""The files of one task, or those that one errand returns."""

ERRAND_OUTPUT_BYTES = 32 * MIB
"""All the files that one errand returns. With more, it scores 0 and returns none."""

TASK_FILE_BYTES = 16 * MIB
"""One task file, solution or index."""

INTERFACE_BYTES = 16 * MIB
"""All the files of one interface repository. A larger repository is refused."""

INTERFACE_FILES = 1_000
"""The files of one interface repository."""

INTERFACE_SETUP_SECONDS = 600
"""The `setup.sh` of an interface repository, in each desktop."""

DOWNLOAD_BYTES = 1024 * MIB
"""One file that a task downloads."""

GRADER_MEMORY_BYTES = 8192 * MIB
"""The memory of one process that runs a benchmark's own set-up or grader."""

OUTPUT_BYTES = 64 * 1024
"""What is kept of one action's stdout, and again of its stderr. The middle is cut out."""

TRANSFER_BYTES = 256 * MIB
"""One file or one reply that is fetched from a desktop."""

EPISODES_PER_RUN = 200_000
"""The episodes of one run, those that are added to an open run included."""

ACTIONS_PER_STEP = 64
"""The actions in one reply. A reply with more is a slip, and nothing in it runs."""

ACTION_SECONDS = 180
"""One command or one wait of an agent. A command that takes longer is killed."""

COMMAND_BYTES = 120_000
"""One command or answer of an agent, because Linux passes no argument over 128 KiB."""

REPLY_BYTES = 32 * MIB
"""One reply of a model server, with its token ids and logprobs. A larger reply is a slip."""

NUMBER = 100_000_000
"""A number in a key's value. Some keys have another limit, which their error gives."""

PROMPT_BYTES = MIB
"""A system prompt of your own."""

TEXT_CHARACTERS = 4096
"""Any other text in a key's value, and any argument of the command."""

SENTENCE_CHARACTERS = 400
"""What a judge writes of one episode in `deskfarm triage`. The rest is cut off."""


def check_episodes(count: int) -> None:
    if count > EPISODES_PER_RUN:
        raise BadInput(
            f"that makes {count:,} episodes, and a run holds at most {EPISODES_PER_RUN:,}: "
            "lower samples, or split the tasks over several runs"
        )
