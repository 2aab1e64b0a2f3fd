"""The bundle that `deskfarm tasks new` writes: the smallest that shows every part."""

from pathlib import Path

from deskfarm.core.errors import BadInput

FILES = {
    "task.json": """\
{
  "instruction": "Write the sum of the numbers in ~/numbers.txt to ~/total.txt.",
  "checkpoints": ["written", "right"]
}
""",
    "initial_setup.py": """\
# Makes the starting state. It runs in the desktop as `user`, and is gone when the agent starts.
from pathlib import Path

NUMBERS = [3, 14, 25]

if __name__ == "__main__":
    Path("/home/user/numbers.txt").write_text("".join(f"{n}\\n" for n in NUMBERS))
""",
    "reward.py": """\
# Grades the desktop once the agent has stopped. It must print a reward, whatever the agent left.
from pathlib import Path

from initial_setup import NUMBERS

total = Path("/home/user/total.txt")
written = total.is_file()
right = written and total.read_text(errors="replace").strip() == str(sum(NUMBERS))
print("CHECKPOINT written:", "PASS" if written else "FAIL")
print("CHECKPOINT right:", "PASS" if right else "FAIL")
print("REWARD:", float(right))
""",
    "solutions/cli.yaml": """\
# Shows that the task can be solved. `policy=reference` and `deskfarm tasks check` replay it.
- say: Add the numbers up.
  bash: awk '{ sum += $1 } END { print sum }' ~/numbers.txt > ~/total.txt
- terminate: success
""",
}


def write_bundle(folder: Path) -> None:
    """Write the example into a new or empty folder, whose name becomes the task's id."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise BadInput(f"{folder} exists, and is not an empty folder: choose another name")
        for name, text in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
    except OSError as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror}") from error
