"""A block's registers, written out as a C header and as a table for the manual."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from systemorph.rtl.profiler.registers import Access

_HEADER = """\
/* The systemorph {name}. Generated with its Verilog; do not edit. */
#ifndef SYSTEMORPH_{guard}_H
#define SYSTEMORPH_{guard}_H

#include <stdint.h>

{constants}

/* Point one of these at the block's base address. */
typedef struct {{
{members}
}} {name}_registers;

{functions}
#endif
"""


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    address: int  # in 32-bit words
    access: Access
    meaning: str
    reset: int = 0
    shape: tuple[int, ...] = ()  # of an array of registers

    @property
    def member(self) -> str:
        """C++ reserves `private`."""
        return "private_base" if self.name == "PRIVATE" else self.name.lower()

    @property
    def dimensions(self) -> str:
        return "".join(f"[{length}]" for length in self.shape)


@dataclass(frozen=True, kw_only=True)
class RegisterMap:
    name: str  # begins every name in C
    rows: Sequence[Row]  # in order of address
    constants: Mapping[str, int | str]
    functions: str

    def c_header(self) -> str:
        members, end = [], 0
        for row in self.rows:
            if row.address > end:
                members.append(f"    uint32_t reserved_{4 * end:x}[{row.address - end}];")
            qualifier = "const " * (row.access == Access.READ)
            members += [
                f"    /* {4 * row.address:#04x}: {row.meaning} */",
                f"    {qualifier}volatile uint32_t {row.member}{row.dimensions};",
            ]
            end = row.address + prod(row.shape)
        prefix = self.name.upper()
        constants = (f"#define {prefix}_{name} {n}u" for name, n in self.constants.items())
        return _HEADER.format(
            name=self.name,
            guard=prefix,
            constants="\n".join(constants),
            members="\n".join(members),
            functions=self.functions,
        )

    def markdown_table(self) -> str:
        lines = ["| Byte offset | Name | Access | Reset | Meaning |", "|---|---|---|--:|---|"]
        for row in self.rows:
            reset = f"{row.reset:#x}" if row.reset or row.access == Access.BOTH else ""
            cells = f"{4 * row.address:#04x}", f"`{row.name}{row.dimensions}`", row.access.value
            lines.append(f"| {' | '.join(cells)} | {reset} | {row.meaning} |")
        return "\n".join([*lines, ""])
