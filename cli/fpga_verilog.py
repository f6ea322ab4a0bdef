"""Makes Yosys's Verilog fit to read. Only names and layout change, never the logic."""

import re
from collections import Counter

_MODULE = re.compile(r"^module .*?^endmodule\n", re.MULTILINE | re.DOTALL)
_NAMELESS = re.compile(r"\\\$(\d+) ")
_ENUM_ATTRIBUTE = re.compile(r"^ *\(\* enum_.*\*\)\n", re.MULTILINE)
_WAKER = re.compile(r"\\\$auto\$verilog_backend\S+ ")
_EMPTY_MEMORY = re.compile(r"  initial begin\n(?:    (\w+)\[(\d+)\] = \d+'h0+;\n)+  end\n")
_NEXT_VALUE = re.compile(r"^    \\?([\w.]+) +<= \\\$(\d+) ;", re.MULTILINE)
_ONE_BIT = re.compile(r"^  wire \\\$(\d+) ;\n", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^  assign \\\$(\d+)  = (.*);\n", re.MULTILINE)
_BITWISE = re.compile(r"~ \S+ ?|\S+ +[&|^] \S+ ?")


def readable(verilog: str) -> str:
    verilog = _ENUM_ATTRIBUTE.sub("", verilog)
    verilog = _WAKER.sub("wake_at_time_zero", verilog)
    verilog = _EMPTY_MEMORY.sub(_emptying_loop, verilog)
    return _MODULE.sub(lambda module: "\n" + _named(_with_conditions(module[0])), verilog)


def _emptying_loop(match: re.Match[str]) -> str:
    name, last = match.groups()
    index = f"{name}_word"
    loop = f"for ({index} = 0; {index} <= {last}; {index} = {index} + 1)"
    return f"  integer {index};\n  initial {loop} {name}[{index}] = 0;\n"


def _with_conditions(module: str) -> str:
    """Write a one-bit term where it is used, if that is one place and just as narrow."""
    uses = Counter(_NAMELESS.findall(module))
    one_bit = set(_ONE_BIT.findall(module))
    terms = {number: text for number, text in _ASSIGNMENT.findall(module) if number in one_bit}
    narrow = [text for text in terms.values() if _BITWISE.fullmatch(text)]
    narrow += re.findall(r"(?:if \(|= )(\\\$\d+ )[);]", module)
    # Its declaration and its assignment are two of the three mentions.
    inlined = {n for n in _NAMELESS.findall("".join(narrow)) if n in terms and uses[n] == 3}

    def written_out(use: re.Match[str]) -> str:
        return f"({_NAMELESS.sub(written_out, terms[use[1]])})" if use[1] in inlined else use[0]

    for statement in (_ONE_BIT, _ASSIGNMENT):
        module = statement.sub(lambda match: "" if match[1] in inlined else match[0], module)
    return _NAMELESS.sub(written_out, module)


def _named(module: str) -> str:
    """Name a register's next value after it."""
    names = {n: f"{name.replace('.', '_')}_next" for name, n in _NEXT_VALUE.findall(module)}
    return _NAMELESS.sub(lambda use: names.get(use[1], f"term{use[1]}"), module)
