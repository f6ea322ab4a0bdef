"""All of a board's devices. Between a machine's slices they interrupt it, or let it wait."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from systemorph.sim.dap.devices.controller import ControllerModel
from systemorph.sim.dap.devices.journal import Journal, Replay
from systemorph.sim.dap.devices.registers import RegisterMap
from systemorph.sim.dap.devices.stand_ins import stand_in
from systemorph.sim.dap.devices.timer import TimerModel
from systemorph.sim.dap.devices.uart import UartModel
from systemorph.sim.dap.devices.waiting import WaitLoops
from systemorph.sim.dap.endless import EndlessLoop, LookAhead
from systemorph.sim.dap.host_port import HostPort
from systemorph.sim.dap.memory import Device, Memory
from systemorph.sim.dap.processor import FIQ_DISABLE, IRQ_DISABLE, NEVER, Processor, Vector
from systemorph.sim.dap.semihosting import Host
from systemorph.sim.dap.target import Target
from systemorph.sw.isa.ir import MASK
from systemorph.sw.toolchain.peripherals import InterruptController

_NAMED_DEVICES = 6


@dataclass(frozen=True, kw_only=True)
class InterruptCounts:
    taken: int
    worst_latency: int
    """Cycles from the end of a timer's period to its vector."""
    lost_ticks: int


class Peripherals:
    """`interrupt` makes the processor enter a vector. `on_trap_change` is as for `WaitLoops`."""

    def __init__(
        self,
        target: Target,
        processor: Processor,
        memory: Memory,
        host: Host,
        interrupt: Callable[[Vector], None],
        on_trap_change: Callable[[int], None],
    ) -> None:
        self.idle_cycles: Counter[int] = Counter()
        """By the location at which the guest waited."""
        self.waits_for_ever = False
        self.journal: Journal | None = None
        """If it is set, it is filled."""
        self.replay: Replay | None = None
        """If it is set, it takes the place of time."""
        self._processor, self._interrupt, self._board = processor, interrupt, target.board
        self._host = host
        self._registers = registers = RegisterMap()
        self._taken = self._worst_latency = self._ever_enabled = 0
        self._answered: dict[TimerModel, int] = {}
        self._first_uses: dict[str, int] = {}
        self._look_ahead = LookAhead(processor, memory, target, self._read_if_steady)
        self.wait_loops = WaitLoops(self._look_ahead.endless_loop, on_trap_change)

        def now() -> int:
            return processor.cycles

        board, output = target.board, host.stdout.write
        self._timers = [TimerModel(each, registers, now) for each in board.timers] if board else []
        self._uarts = [
            UartModel(each, registers, now, None if number else host.stdin, output)
            for number, each in enumerate(board.uarts if board else ())
        ]
        self._sources: list[TimerModel | UartModel] = [*self._timers, *self._uarts]
        wiring = (board and board.interrupt_controller) or InterruptController()
        self._controller = ControllerModel(wiring, registers, self._lines, self._acknowledge)
        self._entry_acknowledges = wiring.acknowledge is None
        if board:
            registers.add(board.sleep, write=lambda value, mask: processor.wait_for_interrupt())
            for word in registers.words():
                memory.attach(Device(word, word + 4, self._read, self._write))
            if (port := board.host_port) is not None:
                self._port = HostPort(host)
                memory.attach(Device(port, port + 4, lambda address, size: 0, self._call_host))
            # The first device attached takes an access, so a register goes before its block.
            for peripheral in sorted(board.devices, key=lambda each: each.size):
                memory.attach(stand_in(peripheral, output, self._first_uses))
        self.keep_time = bool(self._sources or registers.words())
        """Whether `attend` has anything to do."""

    @property
    def next_event(self) -> int:
        return min((source.next_event for source in self._sources), default=NEVER)

    @property
    def next_interrupt(self) -> int:
        """The first cycle at which one may be taken, if the guest does nothing about it."""
        masked = self._processor.cpsr
        events = [
            source.next_event
            for source in self._sources
            if source.may_request and self._requests(1 << source.line) & ~masked
        ]
        return min(events, default=NEVER)

    @property
    def counts(self) -> InterruptCounts:
        lost = sum(timer.lost for timer in self._timers if timer in self._answered)
        return InterruptCounts(
            taken=self._taken, worst_latency=self._worst_latency, lost_ticks=lost
        )

    def attend(self, cycle_limit: int) -> int:
        """Takes an interrupt, or waits. Returns the cycle up to which the guest may then run."""
        processor = self._processor
        if self.replay:
            self.replay_interrupts()
            processor.asleep, due = False, self.replay.next_interrupt
            return NEVER if due is None else processor.cycles + due - processor.instructions
        self._advance()
        processor.requests = self._requests(self._controller.active)
        self.waits_for_ever = False
        if processor.requests:
            processor.asleep = False
        if unmasked := processor.requests & ~processor.cpsr:
            self._take(Vector.FIQ if unmasked & FIQ_DISABLE else Vector.IRQ)
        elif processor.asleep:
            self._wait(cycle_limit, EndlessLoop([], IRQ_DISABLE | FIQ_DISABLE, polls=False))
        else:
            loop = self.wait_loops.find(processor.location, processor.cycles)
            if not loop or loop.unmasks & processor.requests:
                return min(self.next_event, max(self.wait_loops.next_look, processor.cycles + 1))
            self._wait(cycle_limit, loop)
        return processor.cycles

    def replay_interrupts(self) -> None:
        """Takes those that the journal has at the present instruction."""
        while self.replay and (due := self.replay.next_interrupt) is not None:
            if due > self._processor.instructions:
                break
            self._interrupt(self.replay.take_interrupt())

    def is_stuck(self, longest_loop: int) -> bool:
        if self._processor.asleep:
            return self.waits_for_ever
        loop = self._look_ahead.endless_loop(longest_loop)
        if not loop or self.replay:
            return False
        active = self._requests(self._controller.active)
        return not active & loop.unmasks and not self._wakers(loop)

    def warnings(self) -> list[str]:
        """Why the run may say little about the real board."""
        found = []
        if self._first_uses:
            uses = [f"{name} at {at:#010x}" for name, at in self._first_uses.items()]
            more = ", and more" * (len(uses) > _NAMED_DEVICES)
            found.append(
                "the program uses devices that are not modelled, whose registers only read back "
                f"what was written: {', '.join(uses[:_NAMED_DEVICES])}{more}"
            )
        controller = self._controller
        driven = sum({1 << source.line for source in self._sources}) | controller.ever_requested
        dead = self._ever_enabled & ~driven if controller.has_enables else 0
        # Start-up code unmasks by habit. A game that wants interrupts writes to a stand-in.
        expects_some = self._ever_enabled or not controller.has_enables
        if self._board and self._board.console:
            expects_some = False
        if self._processor.has_unmasked and expects_some and not self._taken:
            cure = (
                "check the timer and the interrupt controller in the board's file"
                if self._sources
                else "for RISC-V there are no devices to raise one"
                if self._processor.csrs
                else "declare its timer in a board's file for --target"
            )
            found.append(
                f"the program enables interrupts, but none came, so its handlers never ran; {cure}"
            )
        elif dead:
            lines = ", ".join(str(n) for n in range(dead.bit_length()) if dead >> n & 1)
            found.append(
                f"the program enables interrupts that never come: nothing in the board's file "
                f"drives line {lines}"
            )
        if lost := self.counts.lost_ticks:
            found.append(
                f"{lost:,} timer ticks were lost, because the one before was not yet acknowledged"
            )
        if self._board and self._board.host_port is not None and self._host.was_called:
            found.append(self._host.cartridge_warning)
        return found

    def _advance(self) -> None:
        for source in self._sources:
            source.advance()

    def _lines(self) -> int:
        return sum({1 << source.line for source in self._sources if source.is_requesting})

    def _acknowledge(self, lines: int) -> None:
        for timer in self._timers:
            if lines >> timer.line & 1:
                timer.acknowledge()

    def _requests(self, lines: int) -> int:
        """What the lines ask of the processor, as the bits of the CPSR that would mask it."""
        controller = self._controller
        fiq = lines & controller.enabled.value & controller.fiq.value
        return IRQ_DISABLE * bool(controller.irq_lines(lines)) | FIQ_DISABLE * bool(fiq)

    def _take(self, vector: Vector) -> None:
        processor = self._processor
        if self.journal:
            self.journal.interrupts.append((processor.instructions, vector))
        self._interrupt(vector)
        self._taken += 1
        kind = FIQ_DISABLE if vector is Vector.FIQ else IRQ_DISABLE
        for timer in self._timers:
            expired_at = timer.expired_at
            if expired_at is None or not timer.is_requesting:
                continue
            if self._requests(1 << timer.line) == kind:
                if self._answered.get(timer) != expired_at:
                    self._worst_latency = max(self._worst_latency, processor.cycles - expired_at)
                self._answered[timer] = expired_at
                if self._entry_acknowledges and not timer.needs_acknowledging:
                    timer.acknowledge()

    def _wakers(self, loop: EndlessLoop) -> list[TimerModel | UartModel]:
        return [
            source
            for source in self._sources
            if (loop.polls and source.next_event != NEVER)
            or (source.may_request and self._requests(1 << source.line) & loop.unmasks)
        ]

    def _wait(self, cycle_limit: int, loop: EndlessLoop) -> None:
        processor, wakers = self._processor, self._wakers(loop)
        self.waits_for_ever = not wakers
        if len(wakers) == 1 and isinstance(wakers[0], UartModel):
            wakers[0].wait_for_input()
        until = min(cycle_limit, self.next_event if wakers else NEVER)
        self.idle_cycles[processor.location] += until - processor.cycles
        processor.cycles = until

    def _read_if_steady(self, address: int, size: int) -> int | None:
        if self._registers.is_steady(address, size):
            return self._registers.read(address, size)
        return None

    def _read(self, address: int, size: int) -> int:
        if self.replay:
            return self.replay.read()
        self._advance()
        before = self.next_event
        value = self._registers.read(address, size) & MASK
        if self.next_event < before:
            self._processor.slice_over = True
        if self.journal:
            self.journal.reads.append(value)
        return value

    def _write(self, address: int, size: int, value: int) -> None:
        self._advance()
        self._registers.write(address, size, value)
        self._ever_enabled |= self._controller.enabled.value
        self._processor.slice_over = True

    def _call_host(self, address: int, size: int, value: int) -> None:
        self._port.call(value)
        self._processor.slice_over = True
