"""Which of an image's regions the SoC takes: those that are safe there, pay, and fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from systemorph.sw.errors import InputError
from systemorph.sw.optimiser.images.image import ImageRegion
from systemorph.sw.optimiser.records import RegionRecord
from systemorph.sw.soc.link import fits, link_firmware
from systemorph.sw.soc.program import SocProgram
from systemorph.sw.soc.stubs import can_be_displaced
from systemorph.sw.toolchain.elf import Program

# The core's clocks, measured on the RTL. Its stubs cost several times what the model's do.
_INSTRUCTION = 1.3  # of a tight loop; more takes more regions, and more that lose
_ENTRY, _SENT, _TAKEN, _TABLE_ENTRY = 45, 1, 5, 35
_MOST_REGIONS = 100  # each has a word below the pads


class Verdict(StrEnum):
    LOADED = "loaded"
    WRITABLE = "its code or constants are in writable memory"
    CALL = "it begins with an indirect call"
    UNPAID = "it would not repay the SoC's stubs"
    NO_ROOM = "regions that save more fill the room below the program"


@dataclass(frozen=True)
class Choice:
    firmware: Program
    verdicts: list[Verdict]  # for each of the image's regions


def choose_regions(
    program: SocProgram,
    regions: Sequence[ImageRegion],
    records: Sequence[RegionRecord] | None,
    command_line: bytes,
) -> Choice:
    """`records` are of a run from the image on the model. Without, all are taken to pay alike."""
    verdicts, gains, usable = [], {}, {}
    for number, region in enumerate(regions):
        patches = {
            site: stub
            for site, stub in region.patches.items()
            if can_be_displaced(program.word(site.address))
        }
        usable[number] = replace(region, patches=patches)
        gain = _gain(region, records[number]) if records else 1
        if not all(program.is_read_only(at, at + len(b)) for at, b in region.constants.items()):
            verdicts.append(Verdict.WRITABLE)
        elif not patches:
            verdicts.append(Verdict.CALL)
        elif gain <= 0:
            verdicts.append(Verdict.UNPAID)
        else:
            verdicts.append(Verdict.NO_ROOM)
            gains[number] = gain / sum(map(len, region.contexts.values()))
    taken = sorted(gains, key=gains.__getitem__, reverse=True)[:_MOST_REGIONS]
    while not fits(
        firmware := link_firmware(program, [usable[n] for n in taken], command_line), program
    ):
        if not taken:
            raise InputError("the SoC's firmware and the arguments do not fit below the program")
        taken.pop()
    return Choice(firmware, [Verdict.LOADED if n in taken else v for n, v in enumerate(verdicts)])


def _gain(region: ImageRegion, record: RegionRecord) -> float:
    stub = max(
        _ENTRY + _SENT * len({*each.sent, *each.taken}) + _TAKEN * len(each.taken)
        for each in region.patches.values()
    )
    filling = _TABLE_ENTRY * sum(copy.table.entries for copy in region.tables)
    on_array = sum(context.cycles for context in record.contexts) + record.configuration_cycles
    return _INSTRUCTION * record.instructions - on_array - record.entries * stub - filling
