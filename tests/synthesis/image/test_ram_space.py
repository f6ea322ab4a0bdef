"""Room for tables in the RAM elements."""

import pytest

from systemorph.sw.synthesis.errors import UnmappableError
from systemorph.sw.synthesis.graph.nodes import Table
from systemorph.sw.synthesis.image.ram_space import RamSpace


def test_tables_share_a_ram_element_until_it_is_full():
    space, table = RamSpace(512), Table(0x1000, 4, 256, 4, False)
    assert [space.place(owner, 0, table) for owner in "aba"] == [0, 256, 0]
    with pytest.raises(UnmappableError, match="full"):
        space.place("c", 0, table)
    space.release("a")
    assert space.place("c", 0, table) == 0
