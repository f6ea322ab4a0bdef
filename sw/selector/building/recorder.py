"""What `{cc}` runs in the user's build: follows the orders under trial, and notes each command.

Its arguments are a folder, which holds those orders, and a GCC command.
"""

import os
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from systemorph.sw.errors import SystemorphError
from systemorph.sw.processes.brief import run_briefly
from systemorph.sw.selector.building.apply import run_with_orders
from systemorph.sw.selector.building.compilation import Compiled
from systemorph.sw.toolchain.command_line import CommandLine, read_command
from systemorph.sw.toolchain.plugin import Orders

TRIAL, NOTES, STORE, REFUSAL = "trial.pickle", "notes", "store", "refusal"


class Trial(NamedTuple):
    orders: Mapping[str, Orders]
    """By real path."""
    for_others: Orders | None = None
    mixed: bool = False
    may_overflow: bool = False
    """Whether the program may be too big for its linker script."""


class Note(NamedTuple):
    """Of a command that succeeded."""

    command: CommandLine
    files: Mapping[str, Compiled]
    copies: Mapping[str, str]
    """For each object and dependency file that it wrote, a copy."""


def main() -> None:
    folder = Path(sys.argv[1])
    try:
        run_briefly(lambda: _record(folder, read_command(sys.argv[2:], Path.cwd())))
    except SystemorphError as error:
        (folder / REFUSAL).write_text(str(error))
        sys.exit(f"systemorph: {error}")


def _record(folder: Path, command: CommandLine) -> int:
    trial: Trial = pickle.loads((folder / TRIAL).read_bytes())
    lenient = ["-Wl,--noinhibit-exec"] * (command.links and trial.may_overflow)
    status, files = run_with_orders(
        command._replace(arguments=[*command.arguments, *lenient]),
        lambda source: trial.orders.get(source, trial.for_others),
        mixed=trial.mixed,
    )
    if status == 0:
        written = [*command.outputs, *command.dependency_files]
        can_copy = files and command.outputs and not command.links
        can_copy = can_copy and all(Path(name).is_file() for name in written)
        copies = {n: _keep(Path(n).read_bytes(), folder / STORE) for n in written if can_copy}
        note = Note(command._replace(environment={}), files, copies)
        _keep(pickle.dumps(note), folder / NOTES)
    return status


def _keep(content: bytes, folder: Path) -> str:
    """In a file of its own, as make may run several commands at once."""
    (path := folder / os.urandom(8).hex()).write_bytes(content)
    return str(path)
