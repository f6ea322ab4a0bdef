"""What the command lines have in common."""

import shlex
from pathlib import Path

from systemorph.sw.errors import InputError


def split_sources_and_flags(arguments: list[str]) -> tuple[list[Path], list[str]]:
    """The parser drops the `--`, but whatever starts with a dash can only have come after it."""
    count = next((i for i, word in enumerate(arguments) if word.startswith("-")), len(arguments))
    return [Path(word) for word in arguments[:count]], arguments[count:]


def split_words(text: str) -> list[str]:
    """The guest's arguments, quoted as for a shell."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot read the arguments {text!r}: {str(error).lower()}") from None
