"""A stand-in for a checkout of OSWorld V2, whose own is gated.

Its `desktop_env` is the real one of OSWorld's release. V2's additions are written here, to the
interface in ARCHITECTURE.md, under "What deskfarm assumes of OSWorld V2".
"""

import shutil
import textwrap

from deskfarm.core.settings import Settings
from deskfarm.tasks import isolation
from deskfarm.tasks.formats.osworld_v2.checkout import ASSETS, TASKS

_ADDITIONS = {
    ".env": "OPENAI_API_KEY=the-checkouts-key\n",
    "task_loader.py": """
        import runpy
        from desktop_env.task_base import BaseTask

        def load_task_from_file(path):
            found = runpy.run_path(path).values()
            return next(c for c in found if isinstance(c, type) and BaseTask in c.__bases__)()
    """,
    "desktop_env/task_base.py": """
        class BaseTask(dict):
            user_simulator, proxy = None, False

            def __init__(self):
                super().__init__(id=self.id, instruction=self.instruction, proxy=self.proxy)
                self["evaluator"] = {"func": "infeasible"}

            def setup(self, setup_controller, use_proxy=False):
                pass
    """,
    "desktop_env/evaluators/model_client.py": """
        def create_backend(config):
            raise RuntimeError("this would need a key and the internet")

        def generate_text(prompt, image_paths=(), options=None):
            return create_backend(options).generate(prompt, image_paths, system="Be fair.")

        def generate_chat(messages, options=None):
            return create_backend(options).chat(messages)
    """,
    "desktop_env/desktop_env.py": """
        from desktop_env.evaluators import model_client

        class User:
            def __init__(self, config):
                self.messages = [{"role": "system", "content": config["knowledge"]}]

            def respond(self, question):
                self.messages.append({"role": "user", "content": question})
                return model_client.generate_chat(self.messages)

        class DesktopEnv(DesktopEnv):
            def reset(self, task_config):
                super().reset(task_config)
                self.task = task = task_config
                self.user_simulator = task.user_simulator and User(task.user_simulator)
                task.setup(self.setup_controller, use_proxy=self.current_use_proxy)

            def evaluate(self):
                return self.task.evaluate(self)
    """,
    f"{ASSETS}/task_001/numbers.txt": "3\n14\n25\n",
}


def write_checkout(root, *, runnable=True):
    """Without `runnable`, it has only enough for the checks before a run."""
    if runnable:
        release = isolation.grader_venv.require(Settings()).package("desktop_env")
        shutil.copytree(release, root / "desktop_env")
    for name, text in _ADDITIONS.items():
        _append(root / name, text)
    (root / TASKS).mkdir(parents=True)
    return root


def write_class(root, id, body, *, above=""):
    """`body` is that of the class, which has an id and an instruction unless it gives others."""
    path = root / TASKS / f"task_{id}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    members = f"id = {id!r}\ninstruction = 'Do it.'\n{textwrap.dedent(body)}"
    path.write_text(
        f"from desktop_env.task_base import BaseTask\n{textwrap.dedent(above)}\n"
        f"class Task(BaseTask):\n{textwrap.indent(members, '    ')}\n"
    )
    return path


def _append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(textwrap.dedent(text))
