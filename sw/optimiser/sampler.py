"""Catching a loop at its head with a breakpoint, which shows that it runs, and on what."""

from systemorph.sw.isa.location import Location
from systemorph.sw.optimiser.accounts import Accounts
from systemorph.sw.optimiser.system import GuestPort
from systemorph.sw.synthesis.image.stub import TRAP_CYCLES


class Sampler:
    def __init__(self, guest: GuestPort, accounts: Accounts) -> None:
        self._guest = guest
        self._accounts = accounts
        self.armed: set[Location] = set()

    def arm(self, head: Location) -> None:
        self.armed.add(head)
        self._guest.set_breakpoint(head, True)

    def disarm(self, head: Location) -> None:
        if head in self.armed:
            self.armed.remove(head)
            self._guest.set_breakpoint(head, False)

    def sample(self, head: Location) -> dict[int, int]:
        """The registers, now that the guest has reached the breakpoint."""
        self.disarm(head)
        self._accounts.charge(None, TRAP_CYCLES)
        return self._guest.read_registers()
