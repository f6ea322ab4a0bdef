from systemorph.sw.isa.armv4t import ARMV4T
from systemorph.sw.isa.instruction_set import Stub
from systemorph.sw.isa.ir import Flow, Reg
from systemorph.sw.isa.listing import disassemble
from systemorph.sw.isa.location import Location
from systemorph.sw.isa.riscv.rv32 import RV32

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


def test_riscv_mixes_sizes_and_lists_where_a_jump_leads():
    code = bytes.fromhex("0505 e31fb5fe 8280 e31f")

    def fetch(address):
        return RV32.fetch(Location(address), lambda at, size: code[at : at + size])

    found = [(disassemble(each), each.following, each.flow) for each in map(fetch, (0, 2, 6))]
    assert found == [
        ("c.addi a0, 1", 2, Flow.NEXT),
        ("bne a0, a1, 0x0", 6, Flow.BRANCH),
        ("c.jr ra", 8, Flow.RETURN),
    ]
    assert fetch(8) is None


def test_riscvs_stub_names_the_guests_register_and_the_arrays():
    code = RV32.assemble_stub(Stub(sent=[1, 5], context=0x13, taken=[1], renamed={1: 31}))
    assert [each.encoding for each in code] == [
        0x1F800B,
        0x52800B,
        0x130100B,
        0x400B,
        0x102F8B,
        0x300B,
    ]


def test_the_stub_moves_registers_and_flags_through_coprocessor_7():
    code = ARMV4T.assemble_stub(Stub(sent=[2, ARMV4T.flags_register], context=0x13, taken=[5]))
    assert list(map(disassemble, code)) == [
        "mcr p7, #0, r2, c2, c0, #0",
        "mcr p7, #0, pc, c15, c0, #0",
        "cdp p7, #0, c0, c1, c3, #0",
        "mrc p7, #2, apsr_nzcv, c0, c0, #0",
        "mrc p7, #0, r5, c5, c0, #0",
        "mrc p7, #1, apsr_nzcv, c0, c0, #0",
    ]
