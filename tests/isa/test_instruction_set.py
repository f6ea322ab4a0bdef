from dataclasses import replace

from systemorph.sw.isa.armv4t import ARMV4T
from systemorph.sw.isa.instruction_set import State, Stub
from systemorph.sw.isa.ir import Flow, Reg
from systemorph.sw.isa.listing import disassemble
from systemorph.sw.isa.location import Location

CODE = bytes.fromhex("1eff2fe1 7047")  # bx lr, in ARM and then in Thumb


def read(address, size):
    return CODE[address : address + size] if address + size <= len(CODE) else None


def test_a_location_is_the_word_that_hardware_carries():
    location = Location.at(0x8002, 1)
    assert (location, location.address, location.state) == (0x8003, 0x8002, 1)
    assert location.plus(-2) == Location.at(0x8000, 1)


def test_the_state_decides_what_is_fetched():
    for location, name, following in (Location.at(0), "ARM", 4), (Location.at(4, 1), "Thumb", 7):
        instruction = ARMV4T.fetch(location, read)
        assert ARMV4T.state(location).name == name
        assert (instruction.location, instruction.following) == (location, following)
        assert instruction.flow is Flow.RETURN
        assert instruction.uops[0].sources == (Reg(ARMV4T.link_register),)


def test_nothing_is_fetched_off_alignment_or_past_memory():
    assert ARMV4T.fetch(Location.at(2), read) is None
    assert ARMV4T.fetch(Location.at(4), read) is None


def test_an_instruction_set_may_mix_sizes():
    def decode(location, code):
        is_long = code[0] & 3 == 3  # as in RISC-V
        return None if is_long and len(code) < 4 else code

    mixed = replace(ARMV4T, states=(State("mixed", (2, 4)),), decode=decode)
    assert mixed.fetch(Location.at(2), read) == CODE[2:6]
    assert mixed.fetch(Location.at(4), read) == CODE[4:6]


def test_the_stub_moves_registers_and_flags_through_coprocessor_7():
    code = ARMV4T.assemble_stub(Stub(sent=[2, ARMV4T.flags_register], context=0x13, taken=[5]))
    assert list(map(disassemble, code)) == [
        "mcr p7, #0, r2, c2, c0, #0",
        "mcr p7, #0, pc, c15, c0, #0",
        "cdp p7, #0, c0, c1, c3, #0",
        "mrc p7, #0, r5, c5, c0, #0",
        "mrc p7, #1, apsr_nzcv, c0, c0, #0",
    ]
