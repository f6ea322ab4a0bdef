"""What the command lines have in common."""

from pathlib import Path


def split_sources_and_flags(arguments: list[str]) -> tuple[list[Path], list[str]]:
    """The parser drops the `--`, but whatever starts with a dash can only have come after it."""
    count = next((i for i, word in enumerate(arguments) if word.startswith("-")), len(arguments))
    return [Path(word) for word in arguments[:count]], arguments[count:]
