"""Room for tables in the RAM elements."""

import pytest

from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.nodes import Table
from systemorph.sw.synthesis.image.ram_space import RamSpace

A, B, C = (Table(address, 4, 256, 4, False) for address in (0x1000, 0x2000, 0x3000))


def test_tables_share_a_ram_element_until_it_is_full():
    space = RamSpace(512)
    assert [space.place(table, 0, table) for table in (A, B, A)] == [0, 256, 0]
    with pytest.raises(UnmappableError, match="full"):
        space.place(C, 0, C)
    assert space.place(C, 1, C) == 0
    space.release(A)
    assert space.place(C, 0, C) == 0


def test_one_copy_of_a_table_stays_until_its_last_owner_goes():
    space = RamSpace(256)
    assert [space.place(owner, 0, A) for owner in "abc"] == [0, 0, 0]
    space.release("a")
    assert space.tables("b") == [(0, 0, A)]
    assert not space.fits([(0, B)], without="b")
    assert space.fits([(0, B)], without="bc")
    assert not space.fits([(0, B), (0, C)], without="bc")
