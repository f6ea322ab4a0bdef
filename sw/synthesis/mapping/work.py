"""What a task does with its inputs. `image/configuration.py` turns these into words."""

from typing import NamedTuple

from systemorph.rtl.dna_fabric.words import ALL_FLAGS, Condition, Opcode, Shift
from systemorph.sw.synthesis.graph.dataflow import Access, Probe, Write
from systemorph.sw.synthesis.graph.nodes import Product, Table


class Test(NamedTuple):
    """How a unit makes a predicate of a status; see `words.TEST`."""

    condition: Condition = Condition.EQ
    table: int = 0


class Operation(NamedTuple):
    """The work of an SMA or an AMAM; see `words.ALU`."""

    opcode: Opcode
    detail: int | Test | Product = 0
    shift: Shift | None = None
    amount: int = 0  # a shift with none is by input a
    conditional: bool = False


class Lookup(NamedTuple):
    table: Table
    amount: int  # the index's lowest bit


class Delay(NamedTuple):
    depth: int


class Transfer(NamedTuple):
    """The work of a lane's slot; see `words.LOAD`."""

    access: Access
    scale: int
    offset: int
    stream: int


Work = Operation | Lookup | Delay | Transfer | Probe | Write
NEVER, ALWAYS = Test(), Test(table=0b1111)
COPY_A, COPY_B = Operation(Opcode.COPY, conditional=True), Operation(Opcode.COPY, ALL_FLAGS)
