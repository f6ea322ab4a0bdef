"""What may decide, within a clock, whether the array advances. Its clock rate depends on this."""

from amaranth.hdl import Fragment, Value, _ir

from systemorph.rtl.dna_fabric.fabric import Fabric
from tests.fabric.array import each_tiny


def cone(netlist, nets):
    """The nets that reach `nets` without passing a register."""
    found, waiting = set(), list(nets)
    while waiting:
        net = waiting.pop()
        if net not in found and not net.is_const:
            found.add(net)
            waiting += [source for source, _ in netlist.cells[net.cell].comb_edges_to(net.bit)]
    return found


@each_tiny
def test_neither_an_address_nor_memorys_ready_reaches_the_stall(geometry):
    fabric = Fabric(geometry)
    top = Fragment.get(fabric, None)
    units = {name: part.origins[0] for part, name, _ in top.subfragments}
    ports = [Value.cast(value) for _, _, value in fabric.signature.flatten(fabric)]
    netlist = _ir.build_netlist(top, ports)
    deciding = cone(netlist, netlist.signals[units["sequencer"].timing.advance])

    def decides(signal):
        return not deciding.isdisjoint(netlist.signals[signal])

    assert decides(fabric.memory.response.valid), "an answer ends a stall in its own clock"
    assert not decides(fabric.memory.request.ready)
    for lane in (units["ld0"], units["ld1"], units["st0"]):
        for tap in (lane.base, lane.index, lane.predicate_tap):
            assert not decides(tap.wire)
    assert not decides(units["ld0"].fetch.address)
    assert not decides(units["st0"].insert.address)
