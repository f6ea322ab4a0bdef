"""What `{cc}` runs in the user's build: notes each command, and applies the plan under trial.

Its arguments are a folder, which may hold that plan, and a GCC command.
"""

import json
import os
import pickle
import sys
import tempfile
from pathlib import Path

from systemorph.sw.errors import SystemorphError
from systemorph.sw.selector.building.apply import compile_with_plan, run_command
from systemorph.sw.toolchain.command_line import read_command

TRIAL_PLAN = "plan.pickle"
OVERFLOW_FLAG = "may-overflow"
"""While a file of this name is in the folder, a program may be too big for its linker script."""


def _main(folder: Path, words: list[str]) -> int:
    command = read_command(words, Path.cwd())
    # A file of its own for each command, as make may run several at once.
    note, _ = tempfile.mkstemp(dir=folder / "commands")
    with os.fdopen(note, "w") as file:
        json.dump([str(Path.cwd()), command.words], file)

    if command.links and (folder / OVERFLOW_FLAG).exists():
        words = [*words, "-Wl,--noinhibit-exec"]
    if not (folder / TRIAL_PLAN).exists():
        return run_command(words)
    return compile_with_plan(pickle.loads((folder / TRIAL_PLAN).read_bytes()), words).status


if __name__ == "__main__":
    try:
        sys.exit(_main(Path(sys.argv[1]), sys.argv[2:]))
    except SystemorphError as error:
        sys.exit(f"systemorph: {error}")
