"""A place in the guest's code."""


class Location(int):
    """An instruction's address, and the state in which the processor decodes it.

    As a number it is the word that the profiler's tap and the array's exits carry: the address,
    with ARM's Thumb state in bit 0. RISC-V has one state, and leaves the bit clear.
    """

    __slots__ = ()

    @classmethod
    def at(cls, address: int, state: int = 0) -> "Location":
        return cls(address | state)

    @property
    def address(self) -> int:
        return self & ~1

    @property
    def state(self) -> int:
        """An index into `InstructionSet.states`."""
        return self & 1

    def plus(self, offset: int) -> "Location":
        """So many bytes on, in the same state."""
        return Location(self + offset)
