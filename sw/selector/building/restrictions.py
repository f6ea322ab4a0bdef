"""Why a function has to keep the mode of the user's own build."""

import re
from enum import Enum
from typing import NamedTuple

from systemorph.sw.toolchain.plugin import Report

_PLACING_ATTRIBUTES = ("naked", "section")


class PinCause(Enum):
    """Each with the words that plans and warnings have for it."""

    MACRO = "depends on a macro such as __thumb__"
    ATTRIBUTE = "has the {} attribute"
    SUPERVISOR_CALL = "makes a supervisor call in assembly"
    ASSEMBLY_UNDER_LTO = "holds assembly, under -flto"
    REFUSED = "does not build as {}"
    BY_HAND = "by --pin"


class Restriction(NamedTuple):
    cause: PinCause
    detail: str = ""
    fixes_region: bool = False

    def __str__(self) -> str:
        return self.cause.value.format(self.detail)


def find_restrictions(report: Report) -> dict[str, Restriction]:
    """Those that show without trying the other mode. Of several reasons, the last is given."""
    reasons = {}
    for name, statements in report.assembly.items():
        # Only the link would assemble it, too late to try the other mode.
        if report.has_lto:
            reasons[name] = Restriction(PinCause.ASSEMBLY_UNDER_LTO)
        # It assembles in either mode, but handlers look for its number in different bits.
        if re.search(r"(?i)\b(swi|svc)([a-z]{2})?\b", "\n".join(statements)):
            reasons[name] = Restriction(PinCause.SUPERVISOR_CALL)
    reasons |= dict.fromkeys(report.dependent, Restriction(PinCause.MACRO))
    for name, attribute in report.attributes.items():
        reasons[name] = Restriction(PinCause.ATTRIBUTE, attribute, attribute in _PLACING_ATTRIBUTES)
    return {name: reason for name, reason in reasons.items() if name in report.modes}
