"""How to add what a task lacks. `deskfarm setup` prepares one machine, and adds to no cluster."""

from deskfarm.core.settings import Settings

_BUILD = "python deploy/images/build.py REGISTRY"


def build_image(name: str, settings: Settings) -> str:
    if not settings.desktop_namespace:
        return f"run `deskfarm setup {name}`"
    return f"have it built with `{_BUILD} --desktop {name}` and listed in desktops.pod.images"


def install_graders(benchmark: str, settings: Settings) -> str:
    if not settings.desktop_namespace:
        return f"run `deskfarm setup {benchmark}`"
    option = "--mattoolbench-graders" if benchmark == "mattoolbench" else "--osworld-graders"
    return (
        f"have the farm's image built with `{_BUILD} {option}`, "
        "and installed with workers.osworldGraders=true"
    )
