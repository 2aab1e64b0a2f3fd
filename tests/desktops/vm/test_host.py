import shutil
import subprocess

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.core.spec import DesktopSpec
from deskfarm.desktops import vm
from deskfarm.desktops.vm import host
from deskfarm.desktops.vm.custom_image import CustomImage
from deskfarm.images.disk import Kernel

needs_qemu = pytest.mark.skipif(not shutil.which("qemu-img"), reason="QEMU is not installed")


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """On a host whose /dev/kvm opens."""
    (tmp_path / "kvm").touch()
    monkeypatch.setattr(host, "KVM", tmp_path / "kvm")
    return Kernel(tmp_path)


def test_kvm_is_used_where_a_kernel_boots_under_it(kernel, monkeypatch):
    monkeypatch.setattr(host, "why_no_boot", lambda *_, **__: None)
    assert host.choose(kernel, Settings()) == ("kvm", None)
    assert host.choose(kernel, Settings(vm_accelerator="tcg")) == ("tcg", None)


def test_kvm_that_only_opens_gives_a_warning_or_a_refusal(kernel, monkeypatch):
    monkeypatch.setattr(host, "why_no_boot", lambda *_, **__: "it hung")
    accelerator, warning = host.choose(kernel, Settings())
    assert accelerator == "tcg" and "emulated" in warning and "it hung" in warning
    with pytest.raises(BadInput, match=r"DESKFARM_VM_ACCELERATOR.*it hung"):
        host.choose(kernel, Settings(vm_accelerator="kvm"))


def test_an_unknown_image_names_the_setting_and_the_nearest(tmp_path):
    settings = Settings(vm_images={"ubuntu": tmp_path / "Ubuntu.qcow2"})
    with pytest.raises(BadInput, match=r"'ubunto'.*ubuntu.*DESKFARM_VM_IMAGES"):
        vm.VmBackend().check(DesktopSpec(image="ubunto"), settings)


def test_a_run_cannot_name_a_path():
    with pytest.raises(ValueError, match="image"):
        DesktopSpec(backend="vm", image="/data/Ubuntu.qcow2")


@needs_qemu
@pytest.mark.parametrize("content", [None, b"not a disk" * 100])
def test_a_missing_or_foreign_file_is_named(tmp_path, content):
    if content:
        (tmp_path / "mine.qcow2").write_bytes(content)
    with pytest.raises(BadInput, match=r"DESKFARM_VM_IMAGES: mine: .*mine\.qcow2"):
        CustomImage(tmp_path / "mine.qcow2", DesktopSpec(image="mine"))


@needs_qemu
def test_a_changed_file_gets_a_new_snapshot(tmp_path):
    def image_with(byte):
        write = ["qemu-io", "-c", f"write -P {byte} 0 {byte}k", path]
        subprocess.run(write, check=True, capture_output=True)
        return CustomImage(path, DesktopSpec(image="mine"))

    path = tmp_path / "mine.qcow2"
    subprocess.run(["qemu-img", "create", "-qf", "qcow2", path, "1M"], check=True)
    assert not image_with(1).hardware("tcg", 1).uefi
    assert image_with(2).identity() != image_with(200).identity()
