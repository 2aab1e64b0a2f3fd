"""Builds a release's images and its chart, and publishes them to your registry.

python deploy/images/release.py registry.example.com/team --desktop osworld --trainer

The chart goes last, so a version that can be installed has all its images. If this fails halfway,
run it again. A version that has its chart is never published again.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import build
import yaml

import deskfarm
from deskfarm.core.errors import BadInput

CHART = build.REPOSITORY / "deploy/helm/deskfarm"
VERSION = build.PROJECT["version"]
_PRE_RELEASE = r"(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?"
_ABSENT = re.compile(r": not found$|\b404\b|(name|manifest) unknown", re.MULTILINE)
_SECONDS = 600


def release(options: argparse.Namespace) -> None:
    builder = build.Builder(options)
    check_versions(options.tag)
    if not shutil.which("helm"):
        raise BadInput("helm is not installed: publishing the chart needs Helm 3.14 or later")
    # Beside the images, the chart would have the very name and tag of the farm's image.
    charts = f"oci://{options.registry}/charts"
    transport = ["--plain-http"] if options.plain_http else []
    chart = [f"{charts}/deskfarm", "--version", options.tag, *transport]
    with tempfile.TemporaryDirectory(prefix="deskfarm-chart-") as folder:
        package = _package(options, Path(folder))
        _require_unpublished(chart)
        builder.build(list(builder.recipes()))
        _helm("push", str(package), charts, *transport)
    print(f"Published {options.tag}. Install it with: helm install farm {' '.join(chart)}")


def check_versions(tag: str) -> None:
    if not re.fullmatch(re.escape(VERSION) + _PRE_RELEASE, tag):
        raise BadInput(f"--tag {tag}: this checkout is {VERSION}, so use that or {VERSION}-SUFFIX")
    for path in sorted(CHART.rglob("Chart.yaml")):
        chart = yaml.safe_load(path.read_text())
        needed = [each["version"] for each in chart.get("dependencies", ())]
        if others := {chart["version"], chart["appVersion"], *needed} - {VERSION}:
            raise BadInput(f"{path} has the version {others.pop()}: make it {VERSION}")
    # The farm's image is built from the checkout, and a desktop's guest from what is installed.
    if not Path(deskfarm.__file__).resolve().is_relative_to(build.REPOSITORY / "deskfarm"):
        raise BadInput("the deskfarm that is installed is not this checkout: `pip install -e .`")


def _package(options: argparse.Namespace, folder: Path) -> Path:
    """The chart, whose defaults name this registry. It is checked before any is built."""
    chart = shutil.copytree(CHART, folder / "deskfarm")
    text = with_value((chart / "values.yaml").read_text(), "global.registry", options.registry)
    (chart / "values.yaml").write_text(text)
    versions = [f"--version={options.tag}", f"--app-version={options.tag}"]
    _helm("package", str(chart), *versions, f"--destination={folder}")
    [package] = folder.glob("*.tgz")
    _helm("template", "farm", str(package))
    return package


def with_value(text: str, key: str, value: object) -> str:
    """Replace one value in YAML. The comments stay, since they are the chart's manual."""
    node = yaml.compose(text)
    for name in key.split("."):
        [node] = [child for label, child in node.value if label.value == name]
    return text[: node.start_mark.index] + json.dumps(value) + text[node.end_mark.index :]


def _require_unpublished(chart: list[str]) -> None:
    """Nodes keep the images that they have, so new ones under an old tag would mix two builds."""
    command = ["helm", "show", "chart", *chart]
    done = subprocess.run(command, capture_output=True, text=True, timeout=_SECONDS)
    if done.returncode == 0:
        raise BadInput(
            f"{' '.join(chart[:3])} is published already: raise the version, or give a new "
            f"--tag {VERSION}-SUFFIX"
        )
    if not _ABSENT.search(done.stderr):
        raise BadInput(
            f"cannot tell whether {chart[0]} is published: check the address, run `helm registry "
            f"login`, and create that repository if the registry needs it\n{done.stderr.strip()}"
        )


def _helm(*arguments: str) -> None:
    done = subprocess.run(["helm", *arguments], capture_output=True, text=True, timeout=_SECONDS)
    if done.returncode != 0:
        raise BadInput(f"helm {arguments[0]} failed: {done.stderr.strip()}")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = build.image_parser(__doc__)
    parser.set_defaults(save=None)
    options = parser.parse_args(arguments)
    # The chart's values name `base` until an operator lists others.
    options.desktop = ["base", *options.desktop]
    options.vm = options.vm and ["base", *options.vm]
    return options


if __name__ == "__main__":
    try:
        release(parse(sys.argv[1:]))
    except (BadInput, subprocess.TimeoutExpired) as error:
        print(f"release.py: {error}", file=sys.stderr)
        sys.exit(2)
