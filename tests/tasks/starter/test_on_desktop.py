"""The graders that run LibreOffice or Poppler, which only a desktop is sure to have."""

from contextlib import ExitStack

import pytest

import deskfarm.tasks
from deskfarm.core.spec import TasksSpec
from deskfarm.core.task import Ending
from deskfarm.runtime.cancellation import CancelToken
from tests.support.desktops import output_of, running

pytestmark = pytest.mark.slow


class Attempt:
    def __init__(self, task, desktop, harness):
        self.desktop, self.harness = desktop, harness
        self.solution = [step.bash for step in task.solutions["cli"] if step.bash]

    def bash(self, command):
        return output_of(self.desktop, command)

    def edit(self, name, code):
        path = repr(f"Documents/{name}")
        script = (
            f"import openpyxl\nbook = openpyxl.load_workbook({path})\n{code}\nbook.save({path})"
        )
        self.bash(f"python3 - <<'PY'\n{script}\nPY")

    def failed(self):
        grade = self.harness.grade(Ending())
        failed = {name for name, passed in grade.checkpoints.items() if not passed}
        assert (grade.score == 1) == (not failed)
        return failed


@pytest.fixture
def begin(blobs, settings):
    with ExitStack() as stack:

        def begin(task_id):
            (loaded,) = deskfarm.tasks.load(TasksSpec(ids=[task_id]))
            for path in loaded.files.values():
                blobs.put(path.read_bytes())
            desktop = stack.enter_context(running())
            harness = stack.enter_context(
                deskfarm.tasks.harness(loaded.task, desktop, blobs, settings, CancelToken())
            )
            harness.set_up()
            return Attempt(loaded.task, desktop, harness)

        yield begin


def test_a_formula_must_follow_its_inputs(begin):
    attempt = begin("calc-order-formulas")
    attempt.bash(*attempt.solution)
    attempt.edit("order-form.xlsx", "book.active['E10'] = '=5757.6'")
    assert attempt.failed() == {"total_formula"}
    # The last line has no discount today, so this looks right on the screen.
    code = "book.active['E9'], book.active['E10'] = '=B9*C9', '=SUMPRODUCT(B2:B9,C2:C9,1-D2:D9)'"
    attempt.edit("order-form.xlsx", code)
    assert attempt.failed() == {"line_formulas"}
    attempt.bash("echo broken > Documents/order-form.xlsx")
    assert attempt.failed() == {"line_formulas", "total_formula", "rest_unchanged"}


def test_a_formula_saved_without_its_result_counts(begin):
    attempt = begin("calc-region-summary")
    attempt.bash(*attempt.solution)
    formula = '=COUNTIFS(Orders!B:B,A2,Orders!C:C,"<>Cancelled")'
    attempt.edit("orders.xlsx", f"book['Summary']['B2'] = {formula!r}")
    assert attempt.failed() == set()


def test_the_pdf_must_be_of_the_finished_memo(begin):
    attempt = begin("handoff-sales-memo")
    fill_in, export = attempt.solution
    attempt.bash(export)
    attempt.bash(fill_in)
    assert attempt.failed() == {"pdf_exported"}
    attempt.bash("cp Documents/memo.docx Documents/memo.pdf")
    assert attempt.failed() == {"pdf_exported"}
