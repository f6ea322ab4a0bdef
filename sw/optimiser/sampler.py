"""Catching a loop at its head with a breakpoint, which shows that it runs, and on what."""

from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.system import BREAKPOINTS, GuestPort
from systemorph.sw.synthesis.image.stub import TRAP_CYCLES


class Sampler:
    def __init__(self, guest: GuestPort, accounts: Accounts) -> None:
        self._guest = guest
        self._accounts = accounts
        self.armed: dict[Location, int] = {}  # since which cycle, the oldest first

    @property
    def is_full(self) -> bool:
        return len(self.armed) == BREAKPOINTS

    def arm(self, head: Location) -> None:
        self.armed[head] = self._guest.cycles
        self._guest.set_breakpoint(head, True)
        self._accounts.charge(None, 1)

    def disarm(self, head: Location) -> None:
        if head in self.armed:
            del self.armed[head]
            self._guest.set_breakpoint(head, False)
            self._accounts.charge(None, 1)

    def sample(self, head: Location) -> dict[int, int]:
        """The registers, now that the guest has reached the breakpoint."""
        self.disarm(head)
        registers = self._guest.read_registers()
        self._accounts.charge(None, TRAP_CYCLES + len(registers))
        return registers
