"""A program on mGBA, with as much of `Machine`'s interface as measuring needs.

Frames are counted as the game sees them. One in which it never waited is a lag frame and does not
count, so that a slow build and a fast one get the same keys and do the same work.
"""

import ctypes
import weakref
import zlib
from array import array
from collections.abc import Sequence
from typing import IO

import numpy as np

from systemorph.sim.dap.faults import check_state, locate
from systemorph.sim.dap.host_files import HostFolder
from systemorph.sim.dap.host_port import HostPort
from systemorph.sim.dap.loader import lay_out_board
from systemorph.sim.dap.machine import Stop
from systemorph.sim.dap.memory import BusError
from systemorph.sim.dap.processor import NEVER, GuestFault
from systemorph.sim.dap.semihosting import Console, Host, Sink
from systemorph.sim.gba.cartridge import MAX_SAVE_BYTES, ROM_BYTES, ROM_START, Cartridge
from systemorph.sim.gba.library import Event, load_library
from systemorph.sim.gba.play import Play
from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.board import GBA_HOST_PORT, Board

_LONGEST_LAG = 600  # frames in a row; more outlasts longer loading, and gives up on a hang later
_LAG_BEFORE_KEYS_GO_ON = 30  # frames, so that a program that never waits gets its keys too
_STUB = 0x20  # mGBA's level for hardware that it does not emulate
_SHOWN_NOTES = 3


class _Memory:
    def __init__(self, console: object) -> None:
        self._console = console

    def read(self, address: int, length: int) -> bytes:
        return ctypes.string_at(self._find(address, length, False), length) if length else b""

    def write(self, address: int, data: bytes) -> None:
        if data:
            ctypes.memmove(self._find(address, len(data), True), data, len(data))

    def _find(self, address: int, length: int, writes: bool) -> int:
        pointer: int | None = load_library().console_memory(self._console, address, length, writes)
        if not pointer:
            raise BusError("write to" if writes else "read from", address)
        return pointer


class Emulator:
    """`to_compare` is for one of several builds that must do the same work.

    Each picture is then drawn from video memory as it is at the vertical blank, which leaves out
    the tearing that differs with speed; and a program that stops waiting for frames is at fault.
    `enough_frames` ends a game that `play` does not.
    """

    def __init__(
        self,
        cartridge: Cartridge,
        board: Board,
        play: Play,
        *,
        files: HostFolder,
        to_compare: bool = False,
        enough_frames: int | None = None,
        arguments: Sequence[str] = (),
        stdin: IO[bytes] | None = None,
        stdout_sink: Sink | None = None,
        stderr_sink: Sink | None = None,
    ) -> None:
        self.program = program = cartridge.program
        self.fault: str | None = None
        self.pictures: list[int] = []
        """A checksum for each frame that counted."""
        self.lag_frames = 0
        self.played_out = False
        self.play = play
        self._to_compare, self._last_frame = to_compare, play.frames or enough_frames
        self._lag_in_a_row = 0
        self._traps: set[int] = set()
        layout = lay_out_board(program, board)

        self._library = library = load_library()
        bounds = array("I", [at for each in program.functions for at in (each.address, each.end)])
        rom, save = cartridge.rom, play.save
        self._console = library.console_open(
            rom, len(rom), program.entry, save, len(save), bounds.tobytes(), len(bounds) // 2
        )
        weakref.finalize(self, library.console_close, self._console)
        self.shared = shared = self._console.contents
        shared.host_port = GBA_HOST_PORT
        self.stack_floor, self.lowest_sp = layout.stack_floor, layout.stack[1]
        self.memory = _Memory(self._console)
        for segment in program.segments:
            if segment.load_address < ROM_START:
                self.memory.write(segment.load_address, segment.data)
        self.host = Host(
            lambda: shared.instructions,
            self.memory,
            layout,
            files=files,
            arguments=arguments,
            stdin=stdin,
            stdout=Console(stdout_sink),
            stderr=Console(stderr_sink),
        )
        self._port = HostPort(self.host)
        self._retime(board)
        library.console_start(self._console, program.entry)
        library.console_set_keys(self._console, play.keys.keys_in(0))

    @property
    def cycles(self) -> int:
        return int(self.shared.cycles)

    @property
    def pc(self) -> int:
        return int(self.shared.next_address)

    @property
    def registers(self) -> list[int]:
        return list(self.shared.registers[:15])

    @property
    def exit_code(self) -> int | None:
        return 0 if self.played_out else self.host.exit_code

    def run(self, cycle_limit: int | None = None) -> Stop:
        """With no number of frames to play, it also returns once the guest is stuck."""
        shared = self.shared
        shared.stack_floor, shared.lowest_sp = self.stack_floor, self.lowest_sp
        try:
            while self.fault is None and self.exit_code is None:
                limit = NEVER if cycle_limit is None else cycle_limit
                event = Event(self._library.console_run(self._console, limit))
                if event is Event.TRAP:
                    return Stop.TRAP
                self._handle(event)
                if event is Event.LIMIT or (self.play.frames is None and self.is_stuck()):
                    return Stop.LIMIT
        except GuestFault as fault:
            self.fault = f"{locate(self.program, shared.last_address)}: {fault}"
        finally:
            self.lowest_sp = shared.lowest_sp
        return Stop.FAULT if self.fault else Stop.EXITED

    def is_stuck(self) -> bool:
        return bool(self._library.console_is_stuck(self._console))

    def patch(self, address: int, thumb: bool) -> None:
        """`run` stops before the instruction there, in either state."""
        self._set_traps(self._traps | {address})

    def unpatch(self, address: int, thumb: bool) -> None:
        self._set_traps(self._traps - {address})

    def bypass_once(self) -> None:
        self.shared.bypass = True

    def profile(self) -> tuple[dict[int, int], dict[tuple[int, int], int]]:
        """Each function's busy cycles, and the calls by caller and callee."""
        table = np.empty((self._library.console_profile(self._console, None, 0), 3), np.uint64)
        self._library.console_profile(self._console, table.ctypes.data, len(table))
        rows = table.tolist()
        return (
            {function: cycles for function, caller, cycles in rows if not caller},
            {(caller, function): calls for function, caller, calls in rows if caller},
        )

    def picture(self) -> bytes:
        """The last one drawn, as rows of red, green and blue."""
        return np.frombuffer(self.shared.pixels, np.uint8).reshape(-1, 4)[:, :3].tobytes()

    def save_memory(self) -> bytes:
        """Empty if the program has used none."""
        buffer = ctypes.create_string_buffer(MAX_SAVE_BYTES)
        size = self._library.console_save(self._console, buffer, len(buffer))
        return buffer.raw[:size]

    def warnings(self) -> list[str]:
        found = []
        if self.played_out and self.play.frames is None:
            found.append(
                f"the game was measured for its first {len(self.pictures):,} frames; "
                "choose how many with --until frame:N"
            )
        elif self.played_out and len(self.pictures) != self.play.frames:
            found.append(
                f"the run ended after {len(self.pictures):,} of {self.play.frames:,} frames, "
                f"because the program did not wait once in {self._lag_in_a_row:,} more"
            )
        notes = self.shared.notes[: self.shared.note_count]
        for note in sorted(notes, key=lambda each: each.level != _STUB)[:_SHOWN_NOTES]:
            kind = "uses what is not modelled" if note.level == _STUB else "misuses the hardware"
            times = f", and {note.count - 1:,} more like it" * (note.count > 1)
            found.append(
                f"the program {kind} at {locate(self.program, note.address)}; "
                f'mGBA says "{note.text.decode(errors="replace")}"{times}'
            )
        return found + [self.host.cartridge_warning] * self.host.was_called

    def _handle(self, event: Event) -> None:
        shared = self.shared
        match event:
            case Event.FRAME:
                self._end_frame()
            case Event.SEMIHOSTING:
                shared.registers[0] = self.host.call(*self.registers[:2])
            case Event.HOST_PORT:
                self._port.call(shared.value)
            case Event.MESSAGE:
                self.host.stdout.write(shared.message + b"\n")
            case Event.UNDEFINED:
                raise GuestFault(
                    f"undefined instruction {shared.value:#x}; it is data, or code for another "
                    "processor or the other state"
                )
            case Event.NEW_STATE:
                shared.last_address = self.pc  # the place that a fault names
                check_state(self.program, self.memory, self.pc, thumb=bool(shared.value))
            case Event.WILD_JUMP:
                cause = "wild pointer" if self.pc else "null pointer"
                raise GuestFault(f"jump to {self.pc:#010x}, where there is no code ({cause})")

    def _end_frame(self) -> None:
        shared, frames = self.shared, self.play.frames
        if self._to_compare and shared.waited:
            self._library.console_draw_settled(self._console)
        if shared.waited:
            self.pictures.append(zlib.crc32(self.picture()))
            shared.waited = self._lag_in_a_row = 0
        else:
            self.lag_frames += 1
            self._lag_in_a_row += 1
        self.played_out = len(self.pictures) == self._last_frame
        if frames and self._to_compare and self._lag_in_a_row == _LONGEST_LAG:
            raise GuestFault(
                f"it has not waited for a frame in {_LONGEST_LAG}; if it never does, stop at a "
                "function that is not inlined, with --until NAME:N"
            )
        if frames and not self._to_compare:
            patience = max(frames, _LONGEST_LAG) if self.pictures else frames
            self.played_out |= self._lag_in_a_row == patience
        lag = self._lag_in_a_row if self._lag_in_a_row >= _LAG_BEFORE_KEYS_GO_ON else 0
        self._library.console_set_keys(
            self._console, self.play.keys.keys_in(len(self.pictures) + lag)
        )

    def _set_traps(self, traps: set[int]) -> None:
        if len(traps) > len(self.shared.traps):
            raise InputError(f"a run on the console can stop at {len(self.shared.traps)} places")
        self._traps = traps
        self.shared.traps[: len(traps)] = sorted(traps)
        self.shared.trap_count = len(traps)

    def _retime(self, board: Board) -> None:
        """The selector may time a part of the cartridge as a RAM. All other timing is mGBA's."""
        rom = [r for r in board.regions if 0 <= r.start - ROM_START < ROM_BYTES]
        for region in rom:
            waits = [region.access_cycles(size, s) - 1 for size in (2, 4) for s in (False, True)]
            if waits[0] < rom[-1].access_cycles(2, sequential=False) - 1:
                self.shared.fast_start, self.shared.fast_size = region.start, region.size
                self.shared.fast_waits[:] = waits
