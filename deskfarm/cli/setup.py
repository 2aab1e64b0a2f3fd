"""`deskfarm setup` and `deskfarm doctor`."""

from argparse import Namespace
from dataclasses import asdict

from rich.text import Text

from deskfarm.cli.output import plain, say, show_json, show_table
from deskfarm.client.checks import check_farm
from deskfarm.core.settings import Settings
from deskfarm.local.setup import diagnose, set_up
from deskfarm.protocol.checks import Check
from deskfarm.runtime.packages import Finding


def setup(args: Namespace) -> int:
    set_up(args.images, Settings.load(), say, with_vm=args.vm)
    return 0


def doctor(args: Namespace) -> int:
    settings = Settings.load()
    findings = [*map(_finding, check_farm(say))] if settings.url else diagnose(settings)
    if args.json:
        for finding in findings:
            show_json(asdict(finding))
    else:
        rows = [[_mark(finding), finding.subject, finding.detail] for finding in findings]
        show_table(["", "Part", "Found"], rows)
    return 0 if all(finding.ok or not finding.required for finding in findings) else 1


def _finding(check: Check) -> Finding:
    detail = f"not known yet: {check.detail}" if check.state == "pending" else check.detail
    return Finding(check.part, check.state == "ok", detail, check.state in ("ok", "failed"))


def _mark(finding: Finding) -> Text:
    if finding.ok:
        return plain("ok", "green")
    return plain("FIX", "red") if finding.required else plain("-", "yellow")
