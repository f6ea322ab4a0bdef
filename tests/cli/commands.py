"""Running `systemorph` as a user does."""

import os
import subprocess
import sys
from pathlib import Path

SYSTEMORPH = str(Path(sys.executable).with_name("systemorph"))


def systemorph(*arguments, **environment):
    result = subprocess.run(
        [SYSTEMORPH, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=900,
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result
