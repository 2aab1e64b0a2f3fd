import pytest

from deskfarm import desktops
from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import sandbox


@pytest.mark.desktop
def test_a_machine_that_is_set_up_passes(settings):
    desktops.check(DesktopSpec(), settings)
    assert all(finding.ok for finding in desktops.findings(settings) if finding.required)


def test_a_missing_image_is_refused_before_anything_starts(tmp_path):
    with pytest.raises(BadInput, match="deskfarm setup osworld"):
        desktops.check(DesktopSpec(image="osworld"), Settings(cache=tmp_path))


@pytest.mark.desktop
def test_a_missing_program_is_named(settings, monkeypatch, tmp_path):
    monkeypatch.setattr(sandbox, "PATH", str(tmp_path))
    with pytest.raises(BadInput, match=r"lacks bubblewrap.*deskfarm setup"):
        desktops.check(DesktopSpec(), settings)
    assert not desktops.findings(settings)[0].ok


@pytest.mark.desktop
def test_an_old_kernel_is_refused(settings, monkeypatch):
    monkeypatch.setattr(sandbox.platform, "release", lambda: "5.4.0-150-generic")
    with pytest.raises(BadInput, match=r"Linux 5\.14"):
        desktops.check(DesktopSpec(), settings)
