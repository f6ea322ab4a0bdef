from amaranth.hdl import Fragment, Shape
from amaranth.lib.memory import Memory

from systemorph.rtl.dna_fabric.fabric import Fabric
from systemorph.rtl.dna_fabric.geometry import DEEP
from systemorph.rtl.dna_fabric.resident.pools import configuration_bits
from tests.fabric.resident.tiny import TINY_RESIDENT


def memories(fragment):
    for part, name, _ in fragment.subfragments:
        origins = [each for each in part.origins or () if isinstance(each, Memory)]
        yield from ((name, each) for each in origins)
        yield from memories(part)


def test_the_stated_configuration_ram_is_what_the_rtl_has():
    found = memories(Fragment.get(Fabric(TINY_RESIDENT), None))
    own = [
        each
        for name, each in found
        if name.endswith(("_words", "_starts", "_banks")) or "dispatch" in name
    ]
    assert sum(each.depth * Shape.cast(each.shape).width for each in own) == configuration_bits(
        TINY_RESIDENT
    )


def test_deep_is_within_its_bounds():
    assert configuration_bits(DEEP) <= 256 * 1024 * 8
    assert DEEP.smas + DEEP.amams <= 24
    assert DEEP.port_bits <= 128
