from dataclasses import dataclass, field

from systemorph.sim.gba.keys import KeyScript

FRAME = "frame"
"""As the symbol of a stop point, it counts the console's frames."""


@dataclass(frozen=True, kw_only=True)
class Play:
    """What the player does. The run ends after `frames`."""

    frames: int | None = None
    keys: KeyScript = field(default_factory=KeyScript)
    save: bytes = b""
    """What the cartridge's save memory starts with."""
