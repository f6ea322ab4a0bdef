"""What software needs to drive the fabric: its registers, constants and a few C functions."""

from amaranth.lib import data

from systemorph.cli.fpga.registers import RegisterMap, Row
from systemorph.rtl.dna_fabric import registers, words
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.rtl.dna_fabric.memory.port import OUTSTANDING
from systemorph.rtl.dna_fabric.registers import Cause, Register, Spent, Total
from systemorph.rtl.profiler.registers import Access

_GUEST = "The guest's r0 to r14, then its flags: N, Z, C and V in bits 3 to 0."
_SPENT = "For each context, the clocks that went on each cause."
_FUNCTIONS = """\
/* The fabric uses memory unseen by the compiler, which must move no access across this. */
#define DNA_BARRIER() __asm__ __volatile__("" ::: "memory")

/* A field of a register, as in DNA_FIELD(status, DNA_STATUS_WRITTEN). */
#define DNA_FIELD(value, field) (((value) & field) >> field##_SHIFT)

/* Waits until the fabric is idle and memory has its stores, and returns the status. */
static inline uint32_t dna_wait(dna_registers *block) {
    uint32_t status;
    while ((status = block->status) & DNA_STATUS_BUSY) {}
    DNA_BARRIER();
    return status;
}

/* Runs a context, and those that it chains to, and returns the status. */
static inline uint32_t dna_run(dna_registers *block, uint32_t context) {
    DNA_BARRIER();
    block->run = context;
    return dna_wait(block);
}

/* Loads the RAM elements from the list at this word of private memory. */
static inline void dna_fill(dna_registers *block, uint32_t word) {
    DNA_BARRIER();
    block->fill = word;
    dna_wait(block);
}
"""


def fabric_registers(geometry: Geometry, monitor: bool = False) -> RegisterMap:
    shapes = {
        Register.WINDOW: (registers.WINDOWS, 2),
        Register.FENCE: (registers.FENCES, 2),
        Register.TOTALS: (geometry.contexts, len(Total)),
        Register.LEAVES: (geometry.contexts, registers.CAUSES),
    }
    guests = (words.FLAGS_REGISTER + 1,)
    rows = [Row(name="GUEST", address=0, access=Access.BOTH, meaning=_GUEST, shape=guests)]
    rows += [
        Row(
            name=register.name,
            address=register.value,
            access=Access.WRITE if register in registers.WRITABLE else Access.READ,
            meaning=(registers.WRITABLE | registers.READABLE)[register],
            shape=shapes.get(register, ()),
        )
        for register in sorted(Register)
    ]
    constants: dict[str, int | str] = {
        "CONTEXTS": geometry.contexts,
        "CONTEXT_WORDS": words.CONTEXT_WORDS,
        "WORD_BYTES": words.WORD_BYTES,
        "LINE_BYTES": geometry.line_bytes,
        "OVERRUN_BYTES": OUTSTANDING * geometry.line_bytes,
        "WINDOWS": registers.WINDOWS,
        "FENCES": registers.FENCES,
        "GUEST_FLAGS": words.FLAGS_REGISTER,
        **_fields("STATUS", registers.STATUS_WORD),
        **{f"TOTAL_{total.name}": total.value for total in Total},
        **{f"CAUSE_{cause.name}": cause.value for cause in Cause},
        **_fields("CONFLICT", registers.CONFLICT),
    }
    if monitor:
        shape = geometry.contexts, registers.SPENT_COUNTERS
        row = Row(
            name="SPENT", address=registers.SPENT, access=Access.READ, meaning=_SPENT, shape=shape
        )
        rows = sorted([*rows, row], key=lambda each: each.address)
        constants |= {f"SPENT_{spent.name}": spent.value for spent in Spent}
    return RegisterMap(name="dna", rows=rows, constants=constants, functions=_FUNCTIONS)


def _fields(register: str, layout: data.Layout) -> dict[str, int | str]:
    """Each field's mask, and its lowest bit."""
    constants: dict[str, int | str] = {}
    for name, field in layout:
        prefix = f"{register}_{name}".upper()
        constants[prefix] = f"{(2**field.width - 1) << field.offset:#x}"
        constants[f"{prefix}_SHIFT"] = field.offset
    return constants
