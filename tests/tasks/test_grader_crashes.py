import pytest

from deskfarm.core.errors import GraderFailed, GraderUnavailable
from deskfarm.tasks.grader_crashes import Crash, GraderCrashed, blame


@pytest.mark.parametrize(
    ("error", "line", "kind"),
    [
        (KeyError("Sheet2"), "sheet = book['Sheet2']", GraderCrashed),
        (TypeError("expected str, not NoneType"), "open(result_path)", GraderCrashed),
        (AttributeError("'NoneType' object has no attribute 'strip'"), "", GraderCrashed),
        (UnboundLocalError("found"), "return found", GraderCrashed),
        (ConnectionRefusedError(), "urlopen('http://localhost:8000')", GraderCrashed),
        (NameError("name 'scor' is not defined"), "", GraderUnavailable),
        (ModuleNotFoundError("No module named 'cv2'"), "", GraderUnavailable),
        (KeyError("rules"), "for rule in options['rules']:", GraderFailed),
        (ValueError("not a zip file"), "book = load_workbook(expected_path)", GraderFailed),
        (TypeError("f() got an unexpected keyword argument 'x'"), "", GraderFailed),
        (AttributeError("'Workbook' object has no attribute 'sheet'"), "", GraderFailed),
        (OSError("Temporary failure in name resolution"), "", GraderFailed),
        (MemoryError(), "", GraderFailed),
    ],
)
def test_only_a_crash_that_output_explains_is_the_agents_at_once(error, line, kind):
    kinds = [each.__name__ for each in type(error).__mro__]
    crash = Crash(kinds=kinds, message=str(error), line=line, looked=True)
    assert blame(crash) is kind
    assert blame(crash.model_copy(update={"looked": False})) is not GraderCrashed
