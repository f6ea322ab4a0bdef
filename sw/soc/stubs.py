"""An image as RISC-V assembly: its stubs, the pads that they return through, and loader.c's lists.

A patch is a jump to a stub. RISC-V has no register to spare for the jump back, so a stub borrows
one that it has sent to the array, the *link*. The array hands back whatever address an exit's word
holds, and here that is a *pad*, which takes the link back and jumps to the exit's real target.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from amaranth.lib import data

from systemorph.rtl.dna_fabric import words
from systemorph.rtl.dna_fabric.registers import FENCES, Register
from systemorph.rtl.soc.memory_map import System, near, system
from systemorph.sw.isa.instruction_set import FIRST_SPILL, Stub
from systemorph.sw.isa.ir import Const
from systemorph.sw.isa.location import Location
from systemorph.sw.isa.riscv.rv32 import decode
from systemorph.sw.optimiser.images.image import ImageRegion
from systemorph.sw.ranges import Range, fewest_ranges
from systemorph.sw.soc.program import SocProgram

PADS = 0x200  # their address, which configuration words need before anything is linked
_PAD_BYTES = 8
_BRANCH, _JAL, _JALR, _AUIPC = 0x63, 0x6F, 0x67, 0x17
_SPARE = {0: 5}  # a link for a region that moves no register
_ADDRESSES = {words.Unit.PROBE: (words.PROBE, "target"), words.Unit.HEADER: (words.HEADER, "head")}


def can_be_displaced(instruction: int) -> bool:
    """An indirect call would leave a pad's address as its return address."""
    return instruction & 0x7F != _JALR or instruction >> 7 & 31 == 0


def image_assembly(program: SocProgram, regions: Sequence[ImageRegion], command_line: bytes) -> str:
    """It follows entry.S."""
    writer = _Writer(program, regions)
    for number, region in enumerate(regions):
        writer.add_region(number, region)
    for site in program.semihosting_calls:
        writer.code += [f"semihost_{site:x}:", "call_firmware semihost", f"j {site + 4:#x}"]
        writer.lists["patches"].append((site, f"semihost_{site:x}", 0, 0))
    return "\n".join([*writer.lines(command_line), ""])


class _Writer:
    def __init__(self, program: SocProgram, regions: Sequence[ImageRegion]) -> None:
        self._program = program
        self._sites = {site.address for region in regions for site in region.patches}
        tables = [(c.table.address, c.table.end) for region in regions for c in region.tables]
        changing = [span for span in tables if not program.is_read_only(*span)]
        self._fences: list[Range] = [program.read_only, *fewest_ranges(changing, FENCES - 1)]
        self._pads: dict[tuple[str, str], int] = {}
        self._near: list[str] = []
        self._contexts: dict[int, list[int]] = {}
        self.code: list[str] = []
        self.lists: dict[str, list[Sequence[int | str]]] = {
            "patches": [],
            "regions": [],
            "tables": [],
            "fences": [(start, end + 3) for start, end in self._fences],
        }

    def add_region(self, number: int, region: ImageRegion) -> None:
        name = f"regions + 12 * {number}"
        guests = {
            place: stub.guest_register(place)
            for stub in region.patches.values()
            for place in (*stub.sent, *stub.taken)
        }
        if min(guests, default=FIRST_SPILL) >= FIRST_SPILL:
            guests |= _SPARE
        self._near.append(f"ready_{number}: .word {int(not region.tables)}")
        fences = {
            bit
            for bit, (start, end) in enumerate(self._fences)
            for copy in region.tables
            if bit and start <= copy.table.address < end
        }
        self.lists["regions"].append((f"ready_{number}", sum(1 << bit for bit in fences), 0))
        self.lists["tables"] += [
            (name, c.element, c.base, *map(int, c.table)) for c in region.tables
        ]
        take_link = _move("lw", guests, min(guests))
        for context, configuration in region.contexts.items():
            self._contexts[context] = [self._with_pad(word, take_link) for word in configuration]
        for site, stub in region.patches.items():
            label = f"stub_{site.address:x}"
            self.lists["patches"].append((site.address, label, name, 0))
            self.code += [f"{label}:", *self._stub(stub, guests, number if region.tables else None)]
            self.code += ["1:", take_link, f"call_firmware attend, {name.replace(' ', '')}"]
            self.code += [f"j {site.address:#x}", *self._displaced(site)]

    def _stub(self, stub: Stub, guests: dict[int, int], ready: int | None) -> Iterator[str]:
        """Whatever may be taken back is sent, so it need not ask what the run wrote."""
        link_place = min(guests)
        link, area = f"x{guests[link_place]}", self._program.spill_area
        sent = sorted({*stub.sent, *stub.taken, link_place})
        spills = [place for place in sent if place >= FIRST_SPILL]

        def move_spills(access: str, places: list[int]) -> Iterator[str]:
            yield from [f"li {link}, {area}"] * bool(places)
            for place in places:
                yield f"{access} x{guests[place]}, {4 * (place - FIRST_SPILL)}({link})"

        yield from (_move("sw", guests, place) for place in sent if place < FIRST_SPILL)
        yield from (f"lw {link}, {_near(system(System.TOUCHED))}", f"bnez {link}, 1f")
        if ready is not None:
            yield from (f"lw {link}, %lo(ready_{ready})(zero)", f"beqz {link}, 1f")
        yield from move_spills("sw", spills)
        yield from (f"li {link}, {stub.context}", f"sw {link}, {_near(near(Register.RUN))}")
        taken = [place for place in stub.taken if place < FIRST_SPILL and place != link_place]
        yield from (_move("lw", guests, place) for place in taken)
        taken_spills = [place for place in stub.taken if place >= FIRST_SPILL]
        if taken_spills and not taken:  # something must wait for the run
            yield f"lw {link}, {_near(near(Register.STATUS))}"
        yield from move_spills("lw", taken_spills)
        yield from (f"lw {link}, {_near(near(Register.RESUME))}", f"jr {link}")

    def _displaced(self, site: Location) -> list[str]:
        """The instruction under a patch, for the replay of a failed iteration."""
        address, word = site.address, self._program.word(site.address)
        opcode, rd, onward = word & 0x7F, f"x{word >> 7 & 31}", f"j {address + 4:#x}"
        if opcode == _BRANCH:
            code = [f".word {word & 0x01FFF07F | 0x400:#x}", onward, _jump_like(address, word)]
        elif opcode == _JAL:
            code = [f"li {rd}, {address + 4}", _jump_like(address, word)]
        elif opcode == _AUIPC:
            code = [f"li {rd}, {address + (word & ~0xFFF) & 0xFFFF_FFFF:#x}", onward]
        else:
            code = [f".word {word:#x}", onward]
        return [f"displaced_{address:x}:", *code]

    def _with_pad(self, word: int, take_link: str) -> int:
        fields: Any = data.Const(words.WORD, word)
        if fields.unit not in _ADDRESSES:
            return word
        layout, name = _ADDRESSES[fields.unit]
        payload: Any = data.Const(layout, fields.payload % (1 << layout.size))
        if name == "target" and payload.action != words.Action.EXIT:
            return word
        target: int = payload[name]
        is_replay = name == "head" and target in self._sites
        onward = f"j displaced_{target:x}" if is_replay else f"j {target:#x}"
        pad = PADS + _PAD_BYTES * self._pads.setdefault((take_link, onward), len(self._pads))
        return word ^ (target ^ pad) << words.WORD["payload"].offset + layout[name].offset

    def lines(self, command_line: bytes) -> Iterator[str]:
        yield from ('.section .near, "aw"', *self._near, '.section .pads, "ax"')
        yield from (line for pad in self._pads for line in pad)
        yield from (".text", *self.code, ".data", ".balign 4")
        numbers = range(max(self._contexts, default=-1) + 1)
        self.lists["contexts"] = [(f"context_{n}" if n in self._contexts else 0,) for n in numbers]
        for name, rows in self.lists.items():
            yield from (f".globl {name}, {name}_end", f"{name}:")
            yield from (f".word {', '.join(map(str, row))}" for row in rows)
            yield f"{name}_end:"
        yield from (".globl command_line", "command_line:")
        yield from (f".byte {byte}" for byte in command_line + b"\0")
        yield f".balign {words.WORD_BYTES}"
        for number, configuration in self._contexts.items():
            yield from (f"context_{number}:", *(f".octa {word:#x}" for word in configuration))


def _near(address: int) -> str:
    return f"{address - (1 << 32)}(zero)"


def _move(access: str, guests: dict[int, int], place: int) -> str:
    return f"{access} x{guests[place]}, {_near(near(place))}"


def _jump_like(address: int, word: int) -> str:
    """To where a branch or a JAL leads."""
    (target,) = decode(address, word).uops[-1].sources
    assert isinstance(target, Const)
    return f"j {target.value:#x}"
