import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.spec import TasksSpec
from deskfarm.tasks import load
from deskfarm.training.dataset.teacher_notes import TeacherNotes
from tests.support.trajectories import shell, task, trajectory

NOTES = TeacherNotes(
    {
        "os": "# Files\n\n- Look at every file before you move any of them.\n- Mind ZEBRA-7.\n"
        "- Use `find . -type f -name x -print0 -quit` to search."
    }
)


@pytest.mark.parametrize(
    "step",
    [
        shell("ls", "I should LOOK at every file, before you ask."),
        shell("ls  # every file before you move any"),
        shell("cat a", output="mind zebra-7"),
        shell("ls", "As the briefing advises, list them."),
    ],
)
def test_quoting_or_mentioning_the_notes_is_a_leak(step):
    assert NOTES.find_leak(trajectory(step))


def test_using_their_code_or_the_task_s_own_words_is_not():
    assert not NOTES.find_leak(
        trajectory(shell("find . -type f -name x -print0 -quit", "Use files."))
    )
    told = "Look at every file before you write the briefing."
    assert not NOTES.find_leak(trajectory(shell("ls", told), instruction=told))


def test_a_task_gets_the_notes_of_its_domain_and_of_the_applications_that_it_needs():
    notes = TeacherNotes(dict.fromkeys(["chrome", "libreoffice_calc", "os"], "Text."))
    both = task(domain="Calc", needs=["chrome", "network"])
    assert notes.applications(both) == ("chrome", "libreoffice_calc")


def test_the_shipped_notes_cover_the_starter_suite():
    notes = TeacherNotes.read(None)
    assert [t.task.id for t in load(TasksSpec()) if not notes.applications(t.task)] == []


def test_notes_saved_on_windows_are_read(tmp_path):
    (tmp_path / "Calc.TXT").write_text("Mind the café.\r\n", "utf-16")
    assert TeacherNotes.read(tmp_path).find_leak(trajectory(shell("ls", "Mind the café!")))


def test_a_folder_without_notes_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"notes: .* holds no page"):
        TeacherNotes.read(tmp_path)
