"""ARM or Thumb."""

from collections.abc import Sequence
from enum import StrEnum


class Mode(StrEnum):
    """The instruction set that a function is compiled to, spelt as GCC and plans spell it."""

    ARM = "arm"
    THUMB = "thumb"

    @classmethod
    def of(cls, thumb: bool) -> "Mode":
        return cls.THUMB if thumb else cls.ARM

    @property
    def other(self) -> "Mode":
        return Mode.of(thumb=self is Mode.ARM)

    @property
    def label(self) -> str:
        return "ARM" if self is Mode.ARM else "Thumb"

    @property
    def instruction_bytes(self) -> int:
        return 4 if self is Mode.ARM else 2


MODE_FLAGS = {f"-m{mode}": mode for mode in Mode}


def mode_of(flags: Sequence[str]) -> Mode:
    return next((MODE_FLAGS[flag] for flag in reversed(flags) if flag in MODE_FLAGS), Mode.ARM)
