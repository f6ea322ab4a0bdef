"""A top level with a register on every port of a block, so that timing covers all its paths.

Out of context, nextpnr times only paths between registers. It would leave out those that begin or
end at a port, which a system that uses the block must meet too.
"""

import re

_FLIP_FLOP = (
    'TRELLIS_FF #(.GSR("DISABLED"), .CEMUX("1"), .CLKMUX("CLK"), .LSRMUX("LSR"), .REGSET("RESET"))'
)
_PORT = re.compile(r"^  (input|output) (?:wire )?(?:\[(\d+):0\] )?(\w+);", re.MULTILINE)

MODULE = "timing_wrapper"


def timing_wrapper(verilog: str, module: str) -> str:
    """Its registers are an ECP5's own, so the block is synthesised alone and wrapped afterwards."""
    block = verilog[verilog.index(f"module {module}(") :].partition("endmodule")[0]
    ports, body, connections = ["input wire clk"], [], [".clk(clk)"]
    for direction, top_bit, name in _PORT.findall(block):
        if name == "clk":
            continue
        bits, inner = f"[{top_bit or 0}:0]", f"{name}_inner"
        source, sink = (name, inner) if direction == "input" else (inner, name)
        ports.append(f"{direction} wire {bits} {name}")
        connections.append(f".{name}({inner})")
        body += [
            f"  wire {bits} {inner};",
            f"  {_FLIP_FLOP}",
            f"    {name}_register {bits} (.CLK(clk), .LSR(1'b0), .DI({source}), .Q({sink}));",
        ]
    lines = [f"// Only for timing {module}: a register on each of its ports. Generated."]
    lines += [f"module {MODULE} (", ",\n".join(f"  {port}" for port in ports), ");", *body]
    lines += [f"  {module} block (", ",\n".join(f"    {each}" for each in connections), "  );"]
    return "\n".join([*lines, "endmodule", ""])
