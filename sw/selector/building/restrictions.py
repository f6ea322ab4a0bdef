"""Why a function has to keep the mode of the user's own build."""

import re
from enum import Enum
from typing import NamedTuple

from systemorph.sw.toolchain.plugin import Report

_PLACING_ATTRIBUTES = ("naked", "section")
# These assemble in either mode. But a supervisor call has its number in other bits, pc is ahead by
# another distance, and only Thumb's arithmetic sets the flags unasked.
_WRITTEN_FOR_ONE_MODE = (
    r"(?i)(?<![\w%\[])(swi|svc|pc|adcs?|sbcs?|b(eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"
    r"|\.(arm|thumb|code|inst|word|long|hword|short|byte))\b|(?<=\[)pc\b"
)


class PinCause(Enum):
    """Each with the words that plans and warnings have for it."""

    MACRO = "depends on a macro such as __thumb__"
    ATTRIBUTE = "has the {} attribute"
    ASSEMBLY = "has {} in its assembly, which means something else in the other mode"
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
        if found := re.search(_WRITTEN_FOR_ONE_MODE, "\n".join(statements)):
            reasons[name] = Restriction(PinCause.ASSEMBLY, found[0].lower())
    reasons |= dict.fromkeys(report.dependent, Restriction(PinCause.MACRO))
    for name, attribute in report.attributes.items():
        reasons[name] = Restriction(PinCause.ATTRIBUTE, attribute, attribute in _PLACING_ATTRIBUTES)
    return {name: reason for name, reason in reasons.items() if name in report.modes}
