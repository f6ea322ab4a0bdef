"""A tiny resident array, and contexts for it that are written by hand."""

from dataclasses import replace

from systemorph.rtl.dna_fabric import words
from systemorph.rtl.dna_fabric.topology import write_port
from systemorph.rtl.dna_fabric.words import Action, Mode, Unit
from systemorph.sw.synthesis.image.configuration import pack_words
from tests.fabric.array import ALWAYS, TINY_SHARED, Context, output

TINY_RESIDENT = replace(TINY_SHARED, pool_words=16, slots=4, probes=3, shadow_registers=0)
LAST_CLOCK = 30


class Once(Context):
    def __init__(self, number):
        super().__init__(TINY_RESIDENT, LAST_CLOCK)
        self._number = number

    def exit(self, number, clock, predicate=ALWAYS, **fields):
        fields |= {"action": Action.EXIT, "predicate": predicate}
        return self._add(Unit.PROBE, number, words.RESIDENT_PROBE, clock, fields)

    def version(self, register, clock, value, after, until, **fields):
        constant = {"value": {"mode": Mode.CONSTANT}, "constant": value}
        fields |= {"value": output(value)} if isinstance(value, str) else constant
        fields |= {"register": register % words.TARGET_PORT, "after": after, "until": until}
        port = write_port(TINY_RESIDENT, register)
        return self._add(Unit.WRITE_BACK, port, words.RESIDENT_WRITE_BACK, clock, fields)

    def entries(self):
        def order(entry):
            return entry[0].value, entry[1], entry[3]["time"]["phase"]

        named = Unit.CONTEXT, 0, words.CONTEXT, {"number": self._number}
        return [named, *sorted(self._entries, key=order)]


def filling(*contexts, dispatch=()):
    return pack_words([*(entry for each in contexts for entry in each.entries()), *dispatch])
