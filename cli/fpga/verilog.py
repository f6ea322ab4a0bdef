"""Makes Yosys's Verilog fit to read. Only names and layout change, never the logic."""

import re
from collections import Counter
from collections.abc import Iterator

_MODULE = re.compile(r"^module .*?^endmodule\n", re.MULTILINE | re.DOTALL)
_NAMELESS = re.compile(r"\\\$(\d+) ")
_ENUM_ATTRIBUTE = re.compile(r"^ *\(\* enum_.*\*\)\n", re.MULTILINE)
_WAKER = re.compile(r"\\\$auto\$verilog_backend\S+ ")
_EMPTY_MEMORY = re.compile(r"  initial begin\n(?:    (\w+)\[(\d+)\] = \d+'h0+;\n)+  end\n")
_NEXT_VALUE = re.compile(r"^    \\?([\w.]+) +<= \\\$(\d+) ;", re.MULTILINE)
_TERM = re.compile(r"^  wire (.*)\\\$(\d+) ;\n", re.MULTILINE)
_ONE_BIT = re.compile(r"^  wire \\\$(\d+) ;\n", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^  assign \\\$(\d+)  = (.*);\n", re.MULTILINE)
_BITWISE = re.compile(r"~ \S+ ?|\S+ +[&|^] \S+ ?")
_PORT_AND_WIRE = re.compile(r"^  (input|output) (.*;\n)  wire \2", re.MULTILINE)
_LEADING_ZEROS = re.compile(r"'h0+(?=[0-9a-f])")
# Amaranth tells signals of one name apart by `$` and a number.
_NUMBERED = r"\\[\w.$]*\$\S+ "
_NUMBERED_WIRE = re.compile(rf"^(?:  \(\*.*\n)*  wire (?:\S+ )?({_NUMBERED});\n", re.MULTILINE)
_NUMBERED_ALIAS = re.compile(rf"^  assign ({_NUMBERED}) = .*;\n", re.MULTILINE)
_PORT = re.compile(rf"^  (?:in|out)put .*?({_NUMBERED});", re.MULTILINE)
_INSTANCE = re.compile(r"^  \\\S+  (\w+) \(\n(.*?)^  \);", re.MULTILINE | re.DOTALL)
_CONNECTION = re.compile(rf"\.(\w+)\(({_NUMBERED})\)")
_RAM_WRITE = re.compile(rf"if \(({_NUMBERED})\)\n +(\w+)\[.*\] <=")
_RAM_READ = re.compile(
    rf"(?:if \(({_NUMBERED})\) begin\n)? +(_\d+_) <= (\w+)\[.*\n(?: +end\n)+"
    rf"  assign ({_NUMBERED}) = \2;"
)
_NAME = re.compile(r"\.?\\\S+ |\w+")  # after a dot it is another module's port, and must stay


def readable(verilog: str) -> str:
    verilog = _ENUM_ATTRIBUTE.sub("", verilog)
    verilog = _WAKER.sub("wake_at_time_zero", verilog)
    verilog = _EMPTY_MEMORY.sub(_emptying_loop, verilog)
    verilog = _LEADING_ZEROS.sub("'h", _PORT_AND_WIRE.sub(r"  \1 wire \2", verilog))
    return _MODULE.sub(lambda module: "\n" + _tidied(module[0]), verilog)


def _tidied(module: str) -> str:
    for step in (_without_repeats, _without_unused, _with_conditions, _named):
        module = step(module)
    return module


def _emptying_loop(match: re.Match[str]) -> str:
    name, last = match.groups()
    index = f"{name}_word"
    loop = f"for ({index} = 0; {index} <= {last}; {index} = {index} + 1)"
    return f"  integer {index};\n  initial {loop} {name}[{index}] = 0;\n"


def _without_repeats(module: str) -> str:
    """Amaranth writes an expression out at each of its uses. Keep the first."""
    widths = {number: width for width, number in _TERM.findall(module)}
    first: dict[tuple[str, str], str] = {}
    same: dict[str, str] = {}

    def merged(text: str) -> str:
        return _NAMELESS.sub(lambda use: f"\\${same.get(use[1], use[1])} ", text)

    for number, text in _ASSIGNMENT.findall(module):
        if (earlier := first.setdefault((widths[number], merged(text)), number)) != number:
            same[number] = earlier
    module = _TERM.sub(lambda match: "" if match[2] in same else match[0], module)
    return merged(_ASSIGNMENT.sub(lambda match: "" if match[1] in same else match[0], module))


def _without_unused(module: str) -> str:
    while True:
        mentions = Counter(re.findall(_NUMBERED, module))
        # Nothing mentions these but their declarations and their assignments.
        unused = {name for name in _NUMBERED_ALIAS.findall(module) if mentions[name] == 2}
        if not unused:
            return module
        module = _without(module, unused, _NUMBERED_WIRE, _NUMBERED_ALIAS)


def _without(module: str, names: set[str], *statements: re.Pattern[str]) -> str:
    for statement in statements:
        module = statement.sub(lambda match: "" if match[1] in names else match[0], module)
    return module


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

    return _NAMELESS.sub(written_out, _without(module, inlined, _ONE_BIT, _ASSIGNMENT))


def _named(module: str) -> str:
    taken, ports = set(_NAME.findall(module)), set(_PORT.findall(module))
    names: dict[str, str] = {}
    for old, new in _better_names(module):
        if old and old not in ports and old not in names and new not in taken:
            names[old] = new
            taken.add(new)
    return _NAME.sub(lambda use: names.get(use[0], use[0]), module)


def _better_names(module: str) -> Iterator[tuple[str, str]]:
    """Name a signal after the register, the RAM or the instance that it serves; best first."""
    for register, number in _NEXT_VALUE.findall(module):
        yield f"\\${number} ", f"{register.replace('.', '_')}_next"
    for enable, ram in _RAM_WRITE.findall(module):
        yield enable, f"{ram}_writing"
    for enable, register, ram, word in _RAM_READ.findall(module):
        yield from ((enable, f"{ram}_reading"), (register, f"{ram}_output"), (word, f"{ram}_data"))
    for instance, connections in _INSTANCE.findall(module):
        for port, signal in _CONNECTION.findall(connections):
            yield signal, f"{instance}_{port}"
    for number in _NAMELESS.findall(module):
        yield f"\\${number} ", f"term{number}"
