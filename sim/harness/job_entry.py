"""The one cocotb test that every simulator runs: it awaits the job that `run_job` left for it."""

import os
import pickle
import threading
import traceback
from pathlib import Path

import cocotb

from systemorph.sw.errors import SystemorphError


def _exit_with_parent() -> None:
    os.read(int(os.environ["SYSTEMORPH_LIFELINE"]), 1)
    os._exit(1)


@cocotb.test()
async def job(dut: object) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    folder = Path(os.environ["SYSTEMORPH_JOB"])
    try:
        function, argument = pickle.loads((folder / "job").read_bytes())
        outcome = pickle.dumps(("returned", await function(dut, argument)))
    except SystemorphError as error:
        outcome = pickle.dumps(("raised", error))
    except Exception:
        outcome = pickle.dumps(("failed", traceback.format_exc()))
    (folder / "outcome").write_bytes(outcome)
