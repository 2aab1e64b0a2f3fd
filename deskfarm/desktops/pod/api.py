"""Kubernetes' API, with its refusals as faults of a desktop."""

from deskfarm.core.errors import DesktopLost, FarmFault, Outage
from deskfarm.desktops import kubernetes


class Api(kubernetes.Api):
    """Calls raise `Outage` for what time may mend, and `DesktopLost` for any other refusal."""

    @staticmethod
    def refusal(status: int, body: bytes) -> FarmFault:
        fault = kubernetes.Api.refusal(status, body)
        if isinstance(fault, Outage):
            return fault
        message = kubernetes.message_in(status, body)
        # Without the pod's name, many episodes that wait on one cause show as one line.
        if message.startswith('pods "'):
            message = message.partition(" is forbidden: ")[2] or message
        if "exceeded quota" in message or "status unknown for quota" in message:
            return Outage(f"the desktop's pod is over quota: {message}")
        return DesktopLost(f"Kubernetes refused: {message}")
