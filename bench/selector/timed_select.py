"""`systemorph`, which also appends each guest run's processor time to the file `$GUEST_TIMES`."""

import os
import time
from pathlib import Path

from systemorph.cli.main import main
from systemorph.cli.select.runner import ModelRunner

measure = ModelRunner.measure


def timed_measure(*arguments, **options):
    start = time.process_time()
    result = measure(*arguments, **options)
    with Path(os.environ["GUEST_TIMES"]).open("a") as file:  # runs may be in a forked process
        print(time.process_time() - start, file=file)
    return result


if __name__ == "__main__":
    ModelRunner.measure = timed_measure
    main()
