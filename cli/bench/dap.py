"""The DAP model's speed beside Unicorn's, in processor time, on one program from a cold start.

The model counts cycles and hands over every branch with its time. Unicorn's Python block hook does
less: it only counts blocks and taken branches.
"""

import ctypes
import gc
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from systemorph.sim.dap.machine import Machine, Stop
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import GuestError, InputError, ToolError
from systemorph.sw.isa.decode import forget_decodings
from systemorph.sw.toolchain.elf import Program, read_elf

_BATCH = 100_000  # cycles between one taking of the branches and the next

_BlockHook = Callable[[object, int, int, object], None]
_Result = TypeVar("_Result")


@dataclass(frozen=True, kw_only=True)
class DapSpeed:
    """Processor seconds. Unicorn's over the model's is above 1 where the model is faster."""

    instructions: int
    model_seconds: float
    peer_seconds: float
    """Unicorn, with a block hook that counts blocks and taken branches."""
    empty_hook_seconds: float
    """Unicorn, with a block hook that does nothing."""


def measure_dap_speed(elf: Path, *, repeats: int = 3, max_cycles: int = 10**9) -> DapSpeed:
    """The sides take turns on an all-ARM build, and each one's best time counts."""
    if find_spec("unicorn") is None:
        raise ToolError(
            "comparing speeds needs the Python package unicorn; "
            "install the `dev` extra: pip install 'systemorph[dev]'"
        )
    program = read_elf(elf)
    model: list[float] = []
    peer: list[float] = []
    empty: list[float] = []
    for _ in range(repeats):
        machine = _timed(model, _run_model, program, max_cycles)
        if machine.problem:
            raise GuestError(f"{elf}: {machine.problem}")
        for seconds, hook in (peer, _counting_hook()), (empty, _empty_hook):
            if _timed(seconds, _run_unicorn, program, hook) != (machine.exit_code, machine.stdout):
                raise InputError(f"{elf} ends differently on Unicorn, so the times do not compare")
    return DapSpeed(
        instructions=machine.instructions,
        model_seconds=min(model),
        peer_seconds=min(peer),
        empty_hook_seconds=min(empty),
    )


def _timed(seconds: list[float], run: Callable[..., _Result], *arguments: object) -> _Result:
    gc.collect()  # neither side pays for the garbage of the other
    start = time.process_time()
    result = run(*arguments)
    seconds.append(time.process_time() - start)
    return result


def _run_model(program: Program, max_cycles: int) -> Machine:
    forget_decodings()
    machine = Machine(program, load_target("dap"), trace_branches=True)
    stop = Stop.LIMIT
    while stop is Stop.LIMIT and machine.cycles < max_cycles:
        stop = machine.run(min(machine.cycles + _BATCH, max_cycles))
        machine.take_branches()
    return machine


def _counting_hook() -> _BlockHook:
    blocks = branches = following = 0

    def on_block(engine: object, address: int, size: int, _: object) -> None:
        nonlocal blocks, branches, following
        blocks += 1
        if address != following:
            branches += 1
        following = address + size

    return on_block


def _empty_hook(engine: object, address: int, size: int, _: object) -> None:
    pass


def _run_unicorn(program: Program, on_block: _BlockHook) -> tuple[int | None, bytes]:
    """With the model's loader and semihosting. Returns the exit status and the output."""
    unicorn = import_module("unicorn")  # an extra, and without type annotations
    arm_const = unicorn.arm_const

    machine = Machine(program, load_target("dap"))
    memory, host = machine.memory, machine.host
    engine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM)
    engine.ctl_set_cpu_model(arm_const.UC_CPU_ARM_TI925T)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory.buffer))
    for start, end in memory.ram_ranges():
        engine.mem_map_ptr(start, end - start, unicorn.UC_PROT_ALL, base + start)

    def on_interrupt(*_: object) -> None:
        registers = [engine.reg_read(arm_const.UC_ARM_REG_R0 + number) for number in (0, 1)]
        engine.reg_write(arm_const.UC_ARM_REG_R0, host.call(*registers))
        if host.exit_code is not None:
            engine.emu_stop()

    engine.hook_add(unicorn.UC_HOOK_BLOCK, on_block)
    engine.hook_add(unicorn.UC_HOOK_INTR, on_interrupt)
    engine.reg_write(arm_const.UC_ARM_REG_SP, machine.layout.stack[1])
    try:
        engine.emu_start(program.entry, 0)
    except unicorn.UcError as error:
        raise InputError(f"Unicorn cannot run {program.path}: {error}") from None
    return host.exit_code, machine.stdout
