"""The load queue: finds the iterations that memory accesses have spoiled."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.lanes import ACCESS
from systemorph.rtl.dna_fabric.registers import CONFLICT
from systemorph.rtl.dna_fabric.unit import SERIAL_BITS, add_memory, broadcast

_ORDER = data.StructLayout(
    {name: ACCESS[name] for name in ("mask", "number", "iteration", "label")}
)


def violations(geometry: Geometry) -> wiring.Signature:
    """One bit an iteration in flight."""
    return broadcast(dict.fromkeys(("refused", "misordered", "restart"), geometry.iterations))


class LoadQueue(wiring.Component):
    """Remembers each lane's latest loads that ran ahead, and checks every store against them.

    A store that overlaps a younger load marks its own iteration: `misordered` if the load belongs
    to it, else `restart`. Marks stay until `clear`.
    """

    loads: Any
    ahead: Signal
    stores: Any
    advance: Signal
    clear: Signal
    violations: Any
    conflict: Any

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        super().__init__(
            {
                "loads": In(broadcast(ACCESS)).array(geometry.load_lanes),
                "ahead": In(geometry.load_lanes),
                "stores": In(broadcast(ACCESS)).array(geometry.store_lanes),
                "advance": In(1),
                "clear": In(1),
                "violations": Out(violations(geometry)),
                "conflict": Out(CONFLICT),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = self._geometry.load_history
        iteration_bits = (self._geometry.iterations - 1).bit_length()

        def mark(marks: Signal, access: Any) -> None:
            m.d.sync += marks.bit_select(access.iteration[:iteration_bits], 1).eq(1)

        for lane, load in enumerate(self.loads):
            addresses = add_memory(m, f"addresses{lane}", 30, max(depth, 2))
            orders = add_memory(m, f"orders{lane}", _ORDER, max(depth, 2))
            filled = Signal(depth, name=f"filled{lane}")
            next_entry = Signal(range(max(depth, 2)), name=f"next_entry{lane}")
            remember = load.valid & self.ahead[lane] & self.advance
            remembered: list[list[Any]] = []
            for history, content in (
                (addresses, load.address),
                (orders, Cat(load.mask, load.number, load.iteration, load.label)),
            ):
                write = history.write_port()
                m.d.comb += [write.en.eq(remember), write.addr.eq(next_entry)]
                m.d.comb += write.data.eq(content)
                ports = [history.read_port(domain="comb") for _ in range(depth)]
                m.d.comb += [port.addr.eq(entry) for entry, port in enumerate(ports)]
                remembered.append([port.data for port in ports])
            with m.If(remember):
                m.d.sync += [filled.eq(filled << 1 | 1), next_entry.eq(next_entry + 1)]
                with m.If(next_entry == depth - 1):
                    m.d.sync += next_entry.eq(0)
            with m.If(self.clear):
                m.d.sync += [filled.eq(0), next_entry.eq(0)]

            for store_lane, store in enumerate(self.stores):
                same_word = Signal(depth, name=f"same_word{lane}_{store_lane}")
                own, later = Signal(), Signal()
                with m.If(store.valid & self.advance & filled[0]):
                    m.d.comb += same_word.eq(
                        Cat(address == store.address for address in remembered[0]) & filled
                    )
                with m.If(same_word.any()):
                    for entry, order in enumerate(remembered[1]):
                        younger = (store.number - order.number)[SERIAL_BITS - 1]
                        with m.If(same_word[entry] & (order.mask & store.mask).any() & younger):
                            distance = (order.iteration - store.iteration)[:6]
                            with m.If(distance == 0):
                                m.d.comb += own.eq(1)
                            with m.Else():
                                m.d.comb += later.eq(1)
                            m.d.sync += [
                                self.conflict.lane.eq(lane),
                                self.conflict.slot.eq(order.label),
                                self.conflict.store.eq(store.label),
                                self.conflict.distance.eq(distance),
                            ]
                with m.If(own):
                    mark(self.violations.misordered, store)
                with m.If(later):
                    mark(self.violations.restart, store)

        for access in (*self.loads, *self.stores):
            with m.If(access.valid & access.refused):
                mark(self.violations.refused, access)
        with m.If(self.clear):
            for name in self.violations.signature.members:
                m.d.sync += getattr(self.violations, name).eq(0)
        return m
