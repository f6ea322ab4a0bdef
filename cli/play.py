"""`--until`, `--keys` and `--save`, which `run` and `select` share."""

import re
from pathlib import Path

from systemorph.sim.dap.target import Target
from systemorph.sim.gba.cartridge import read_save
from systemorph.sim.gba.keys import KeyScript, read_keys
from systemorph.sim.gba.play import FRAME, Play
from systemorph.sw.errors import InputError
from systemorph.sw.selector.measuring.measurement import StopPoint


def parse_until(text: str | None) -> tuple[StopPoint, ...]:
    if text is None:
        return ()
    if not (match := re.fullmatch(r"([\w$.]+)(?: *: *([1-9][0-9]{0,8}))?", text.strip())):
        raise InputError(
            f"'{text}' is not a place to stop; write idle, draw:60 for a 60th call, "
            "or on gba frame:60"
        )
    return (StopPoint(match[1], int(match[2] or 1)),)


def parse_play(
    target: Target, until: tuple[StopPoint, ...], keys: Path | None, save: Path | None
) -> Play:
    if (keys or save) and not (target.board and target.board.console):
        raise InputError("--keys and --save need --target gba")
    return Play(
        frames=next((each.calls for each in until if each.symbol == FRAME), None),
        keys=read_keys(Path(keys)) if keys else KeyScript(),
        save=read_save(Path(save)) if save else b"",
    )
