"""Code that notes a branch, once its cycles are counted. It mirrors each `add_branch`."""

from collections.abc import Sequence

from systemorph.sim.dap.buffers import Log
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


def record_branch(
    recorders: Sequence[Recorder], source: int, target: int | None, kind: int
) -> bytes:
    """A target of None is in `AT`."""
    code = b""
    for recorder in recorders:
        if isinstance(recorder, FunctionProfile):
            code += _profile(recorder, source, target, kind)
        else:
            fields = (_NOW, 0, STORE_64), (const(source), 8, STORE)
            code += _append(
                recorder.log, *fields, (_value(target), 12, STORE), (const(kind), 16, STORE)
            )
    return code


def _value(target: int | None) -> bytes:
    return AT.get if target is None else const(target)


def _append(log: Log, *fields: tuple[bytes, int, int]) -> bytes:
    """Each field is its value, its offset and the opcode that stores it."""
    code = read_cell(log.cursor) + SCRATCH.set
    for value, offset, opcode in fields:
        code += SCRATCH.get + value + access(opcode, ARENA, offset)
    return code + write_cell(log.cursor, SCRATCH.get + const(log.record_size) + wasm.ADD)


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
        code += _append(profile.log, (owner, 0, STORE), (_value(target), 4, STORE))
    if kind == Kind.BRANCH and target in (None, source):
        code += _value(target) + const(source) + wasm.EQ + IF
        code += read_cell(profile.first_spin, LOAD_64) + wasm.EQZ_64 + IF
        code += write_cell(profile.first_spin, _NOW, STORE_64) + END
        code += write_cell(profile.last_spin, _NOW, STORE_64) + END
    return code
