"""A cluster's user is never told to set up a machine of their own."""

import pytest

from deskfarm.core.errors import BadInput
from deskfarm.core.settings import Settings
from deskfarm.images.software import Software
from deskfarm.tasks.image_check import explain
from deskfarm.tasks.isolation import grader_venv


@pytest.fixture
def cluster(tmp_path):
    return Settings(desktop_namespace="desktops", cache=tmp_path)


@pytest.mark.parametrize(("image", "built"), [("base", "NAME"), ("science", "science")])
def test_missing_software_names_the_build_and_the_charts_value(cluster, image, built):
    said = explain(Software.of(modules=["sympy"]), image, cluster)
    assert f"--desktop {built}` and listed in desktops.pod.images" in said
    assert "deskfarm setup" not in said


def test_missing_graders_name_the_build_and_the_charts_value(cluster):
    with pytest.raises(BadInput, match=r"--osworld-graders.*workers\.osworldGraders=true"):
        grader_venv.require(cluster, "scienceboard")
