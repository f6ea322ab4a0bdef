"""A Game Boy Advance, as the selector runs programs on it: our model, or mGBA where it must be."""

import io
from dataclasses import dataclass, replace
from pathlib import Path

from systemorph.cli.select.ram_use import measure_ram_use
from systemorph.cli.select.runner import ModelRunner
from systemorph.sim.dap.host_files import PrivateFolder
from systemorph.sim.dap.measure import measure_machine
from systemorph.sim.gba.cartridge import Cartridge
from systemorph.sim.gba.emulator import Emulator
from systemorph.sim.gba.handover import needs_console, trial_target, without_frames
from systemorph.sim.gba.measure import measure_emulator
from systemorph.sim.gba.play import Play
from systemorph.sw.errors import InputError
from systemorph.sw.selector.measuring.measurement import Invocation, Measurement, RamUse, StopPoint
from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.elf import Program, read_elf

DEFAULT_FRAMES = 300


@dataclass(frozen=True, kw_only=True)
class GbaRunner(ModelRunner):
    play: Play

    def measure(
        self, elf: Path, board: Board | None, stop_point: StopPoint | None, invocation: Invocation
    ) -> Measurement:
        program = read_elf(elf)
        if trial := self._trial_board(program, board):
            run = super().measure(elf, trial, stop_point, invocation)
            if not run.fault or self._model_is_enough(program, trial, invocation):
                return run
        if self.prices:
            raise InputError(
                "this program needs the console, and mGBA counts no events for an estimate of "
                "energy; leave --objective out"
            )
        limit, until = self._ending(program, stop_point)
        emulator = self._emulator(program, board, invocation)
        run = measure_emulator(emulator, limit, without_frames(until))
        return run.with_files(emulator.host.files.changes())

    def ram_use(self, elf: Path, board: Board, invocation: Invocation) -> RamUse:
        program = read_elf(elf)
        trial = self._trial_board(program, board)
        if trial and self._model_is_enough(program, trial, invocation):
            return super().ram_use(elf, trial, invocation)
        return measure_ram_use(
            lambda: self._emulator(program, board, invocation),
            measure_emulator,
            board,
            self.max_cycles,
            without_frames(self.until),
        )

    def _trial_board(self, program: Program, board: Board | None) -> Board | None:
        target = trial_target(replace(self.target, board=board), program, self.play)
        return target.board if target else None

    def _model_is_enough(self, program: Program, trial: Board, invocation: Invocation) -> bool:
        machine = self._machine(program, trial, invocation)
        measure_machine(machine, self.max_cycles, self.until)
        return not needs_console(machine)

    def _emulator(self, program: Program, board: Board | None, invocation: Invocation) -> Emulator:
        assert board
        return Emulator(
            Cartridge.of(program),
            board,
            self.play,
            files=PrivateFolder(self.host_folder),
            to_compare=True,
            enough_frames=None if self.until else max(DEFAULT_FRAMES, self.play.keys.length + 1),
            arguments=invocation.arguments,
            stdin=io.BytesIO(invocation.stdin or b""),
        )
