import pytest

from deskfarm import images
from deskfarm.images import userns
from deskfarm.images.build import transport_options


def test_the_hosts_proxy_and_certificates_reach_the_build_and_its_hooks_do_not():
    wanted = ['Acquire::http::Proxy "http://proxy.test:3128";', 'Acquire::https::CaInfo "/a.pem";']
    others = ['Acquire::http "";', 'DPkg::Post-Invoke:: "rm x";', 'Acquire::Languages:: "none";']
    assert transport_options("\n".join(others + wanted)) == wanted


@pytest.mark.parametrize("name", images.NAMES)
@pytest.mark.desktop
def test_an_image_has_one_unprivileged_owner_and_none_of_the_hosts_addresses(settings, name):
    etc = images.require(name, settings).root / "etc"
    owners = {path.lstat().st_uid for path in etc.rglob("*")}
    assert len(owners) == 1 and 0 not in owners
    for path in ("resolv.conf", "apt/sources.list", "apt/apt.conf.d/99mmdebstrap"):
        assert not (etc / path).exists()


@pytest.mark.parametrize(
    ("sysctls", "fix"),
    [
        ({"kernel.apparmor_restrict_unprivileged_userns": "1"}, "unprivileged_userns=0"),
        ({"kernel.unprivileged_userns_clone": "0"}, "unprivileged_userns_clone=1"),
        ({"kernel.unprivileged_userns_clone": "1"}, "container"),
    ],
)
def test_the_remedy_for_closed_namespaces_names_the_switch(sysctls, fix):
    assert fix in userns.remedy(sysctls)
