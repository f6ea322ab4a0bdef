"""Code that notes a branch, once its cycles are counted. It mirrors each `add_branch`."""

from collections.abc import Sequence
from functools import lru_cache

from systemorph.sim.dap.function_profile import FunctionProfile
from systemorph.sim.dap.trace import BranchTrace, Kind
from systemorph.sim.dap.translation import wasm
from systemorph.sim.dap.translation.frame import (
    ARENA,
    AT,
    DEADLINE,
    LEFT,
    RESULT,
    SCRATCH,
    read_cell,
    write_cell,
)
from systemorph.sim.dap.translation.wasm import END, IF, LOAD_64, STORE, STORE_64, access, const

Recorder = BranchTrace | FunctionProfile

_NOW = DEADLINE.get + LEFT.get + wasm.EXTEND_S + wasm.SUB_64
_SOURCE_THEN = access(STORE, ARENA, 8) + SCRATCH.get


def record_branch(
    recorders: Sequence[Recorder], source: int, target: int | None, kind: int
) -> bytes:
    """A target of None is in `AT`."""
    code = b""
    for recorder in recorders:
        if isinstance(recorder, FunctionProfile):
            code += _profile(recorder, source, target, kind)
        else:
            before, after = _trace_ends(recorder.log.cursor, recorder.log.record_size, kind)
            code += before + const(source) + _SOURCE_THEN + _value(target) + after
    return code


def _value(target: int | None) -> bytes:
    return AT.get if target is None else const(target)


@lru_cache(16)
def _trace_ends(cursor: int, record_size: int, kind: int) -> tuple[bytes, bytes]:
    """What comes before an event's source, and after its target."""
    before = read_cell(cursor) + SCRATCH.tee + _NOW + access(STORE_64, ARENA) + SCRATCH.get
    after = access(STORE, ARENA, 12) + SCRATCH.get + const(kind) + access(STORE, ARENA, 16)
    return before, after + _advance(cursor, record_size)


def _advance(cursor: int, record_size: int) -> bytes:
    """Past the record at `SCRATCH`."""
    return write_cell(cursor, SCRATCH.get + const(record_size) + wasm.ADD)


def _profile(profile: FunctionProfile, source: int, target: int | None, kind: int) -> bytes:
    counter = profile.counter(source)
    code, owner = b"", const(counter)
    if counter == profile.no_function:
        code, owner = read_cell(profile.last_owner) + RESULT.set, RESULT.get
    spent = _NOW + read_cell(profile.last_branch, LOAD_64) + wasm.SUB_64
    code += owner + owner + access(LOAD_64, ARENA) + spent + wasm.ADD_64 + access(STORE_64, ARENA)
    code += write_cell(profile.last_branch, _NOW, STORE_64)
    code += write_cell(profile.last_owner, const(counter))
    if profile.may_call(source, target, kind):
        code += read_cell(profile.log.cursor) + SCRATCH.tee + owner + access(STORE, ARENA)
        code += SCRATCH.get + _value(target) + access(STORE, ARENA, 4)
        code += _advance(profile.log.cursor, profile.log.record_size)
    if kind == Kind.BRANCH and target in (None, source):
        code += _value(target) + const(source) + wasm.EQ + IF
        code += read_cell(profile.first_spin, LOAD_64) + wasm.EQZ_64 + IF
        code += write_cell(profile.first_spin, _NOW, STORE_64) + END
        code += write_cell(profile.last_spin, _NOW, STORE_64) + END
    return code
