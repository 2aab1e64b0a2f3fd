"""EasyOCR, with which MatToolBench reads screenshots. It brings torch, so it is installed apart."""

from pathlib import Path

from deskfarm.runtime.packages import Say
from deskfarm.tasks.formats.mattoolbench.program import OCR_FOLDER
from deskfarm.tasks.isolation.grader_venv import CONSTRAINTS, GraderVenv, run

_REQUIREMENTS = Path(__file__).with_name("constraints.txt")
_FETCH_WEIGHTS = """
import os, sys
sys.path.append(sys.argv[1])
os.environ["EASYOCR_MODULE_PATH"] = f"{sys.argv[1]}/weights"
import easyocr
easyocr.Reader(["en"], gpu=False, verbose=False)
"""


def is_installed(environment: GraderVenv) -> bool:
    return (environment.venv / OCR_FOLDER / "ready").exists()


def install(environment: GraderVenv, say: Say) -> None:
    if is_installed(environment):
        return
    folder = environment.venv / OCR_FOLDER
    say(f"Installing EasyOCR and its English weights in {folder}")
    options = ("--no-compile", "--upgrade", "--target", folder, "-c", CONSTRAINTS)
    environment.install(*options, "-r", _REQUIREMENTS)
    run(environment.python, "-I", "-c", _FETCH_WEIGHTS, folder)
    (folder / "ready").touch()
