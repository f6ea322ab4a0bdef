"""Memory during one iteration: stores forwarded to loads, repeated loads, folded constants."""

from systemorph.rtl.dna_fabric.words import FRAME_REGISTER
from systemorph.sw.isa import ir
from systemorph.sw.synthesis.graph.assumptions import GuestView
from systemorph.sw.synthesis.graph.builder import Graph
from systemorph.sw.synthesis.graph.dataflow import Access, Site
from systemorph.sw.synthesis.graph.memory_plan import MemoryPlan
from systemorph.sw.synthesis.graph.nodes import Node, Op
from systemorph.sw.synthesis.graph.predicates import Predicate


class MemoryModel:
    def __init__(self, graph: Graph, guest: GuestView, plan: MemoryPlan) -> None:
        self._graph = graph
        self._guest = guest
        self._plan = plan
        self.copy = 0
        self.probes = 0
        self.loads: list[Access] = []
        self.stores: list[Access] = []
        self.folded: list[tuple[int, int]] = []

    def literal(self, address: int, access: ir.Access) -> Node | None:
        content = None if address % access.size else self._guest.read(address, access.size)
        if content is None:
            return None
        self.folded.append((address, address + access.size))
        return self._graph.constant(int.from_bytes(content, "little", signed=access.signed))

    def store(self, site: Site, address: Node, value: Node, size: int, when: Predicate) -> None:
        self.stores.append(self._access(site, address, value, size, when))

    def _access(self, site: Site, address: Node, value: Node, size: int, when: Predicate) -> Access:
        stack_pointer = self._graph.register(FRAME_REGISTER)
        position = len(self.stores)
        return Access(
            site, self.copy, address, size, when, position, value, stack_pointer, self.probes
        )

    def load(self, site: Site, address: Node, access: ir.Access, when: Predicate) -> Node:
        graph, logic = self._graph, self._graph.logic
        load = self._access(site, address, address, access.size, when)
        load.signed = access.signed
        if found := self._plan.table_for(load):
            table, index = found
            self.folded.append((table.address, table.end))
            return graph.read(Op.LOOKUP, table, load.size, load.signed, index)
        fenced = load.lies_in(self._plan.frame)

        # Walk back over the stores, until one may hold part of the value or all of it is known.
        forwarded: list[tuple[Predicate, Node]] = []
        missing, first_harmless = when, 0
        for store in reversed(self.stores):
            if logic.both(missing, store.predicate) is False or (fenced and not store.in_frame):
                continue
            if store.sum == load.sum and store.size == load.size:
                value = graph.extend(store.value, load.size, load.signed)
                forwarded.append((logic.restrict(store.predicate, missing), value))
                missing = logic.both(missing, logic.negate(store.predicate))
                if missing is False:
                    break
            elif (site, store.site) in self._plan.compared and store.size == load.size:
                # Both are aligned, or the iteration fails, so they share all their bytes or none.
                hits = graph.is_zero(graph.apply(Op.XOR, address, store.address))
                value = graph.extend(store.value, load.size, load.signed)
                forwarded.append((logic.both(hits, store.predicate), value))
                load.position = store.position
            elif store.sum.terms != load.sum.terms or store.overlaps(load):
                first_harmless = store.position + 1
                break

        result = forwarded.pop()[1] if missing is False else self._fetch(load, first_harmless)
        for predicate, value in reversed(forwarded):
            result = graph.select(predicate, value, result)
        return result

    def _fetch(self, load: Access, first_harmless: int) -> Node:
        for earlier in reversed(self.loads):
            same = (earlier.sum, earlier.size, earlier.signed) == (load.sum, load.size, load.signed)
            if not same or self._graph.logic.given(earlier.predicate, load.predicate) is not True:
                continue
            if earlier.position >= first_harmless:
                return earlier.value
            between = self.stores[earlier.position :]
            if self._plan.reuse_loads and not any(store.overlaps(load) for store in between):
                # The earlier load takes this one's place in the order, and runs ahead of the stores
                # between them. The hardware then fails the iteration if one of those hits it.
                earlier.passed += between
                earlier.position = load.position
                return earlier.value
        load.value = self._graph.read(Op.LOAD, len(self.loads), load.size, load.signed)
        self.loads.append(load)
        return load.value
