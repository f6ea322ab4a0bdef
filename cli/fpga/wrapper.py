"""A top level with a register on every port of a block, so that timing covers all its paths.

nextpnr times only paths between registers. It would leave out those that begin or end at a port,
which a system that uses the block must meet too. The block has more ports than a part has pins, and
out of context its clock would not take the clock network. So one pin feeds all the inputs, through
a shift register.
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
    ports, body, connections = ["input wire clk", "input wire serial"], [], [".clk(clk)"]
    shifted_in = "serial"
    for direction, top_bit, name in _PORT.findall(block):
        if name == "clk":
            continue
        top = int(top_bit or 0)
        bits, pins = f"[{top}:0]", f".DI({name})"
        if direction == "input":
            earlier = f"{{{name}[{top - 1}:0], {shifted_in}}}" if top else shifted_in
            pins, shifted_in = f".DI({earlier}), .Q({name})", f"{name}[{top}]"
        connections.append(f".{name}({name})")
        body += [
            f"  wire {bits} {name};",
            f"  (* keep *) {_FLIP_FLOP}",
            f"    {name}_register {bits} (.CLK(clk), .LSR(1'b0), {pins});",
        ]
    lines = [f"// Only for timing {module}: a register on each of its ports. Generated."]
    lines += [f"module {MODULE} (", ",\n".join(f"  {port}" for port in ports), ");", *body]
    lines += [f"  {module} block (", ",\n".join(f"    {each}" for each in connections), "  );"]
    return "\n".join([*lines, "endmodule", ""])
