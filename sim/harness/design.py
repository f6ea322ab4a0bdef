"""Blocks gathered under one top level: what either simulator is asked to compile."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from systemorph.sim.harness.block import Block, Shell, verilog_file
from systemorph.sim.harness.cache import digest

NATIVE = Path(__file__).parent / "native"
BUFFERS_PER_SHELL = 16
MOST_RECORDED_CLOCKS = 2_000_000

# Under Verilator, main.cpp drives `tick`. Shells say where the guest is, and a job may narrow
# the window of guest cycles in which waves are recorded.
_TOP = """module top (
`ifdef VERILATOR
    input wire tick,
`endif
    input wire [{last}:0] request, output wire [{last}:0] done
);
  reg [63:0] guest_cycle = 0, record_from = 0, record_to = -1;
  reg [31:0] guest_pc = 0, clocks_left = 0;
  initial if ($test$plusargs("waves=")) clocks_left = {clocks};
  wire recording = clocks_left != 0 && guest_cycle >= record_from && guest_cycle <= record_to;
`ifndef VERILATOR
  reg tick = 0;
  initial forever begin
    wait (request != done);
    #5 tick = 1;
    #5 tick = 0;
  end
`endif
  always @(negedge tick) if (recording) clocks_left <= clocks_left - 1;"""


@dataclass(frozen=True)
class Design:
    blocks: Sequence[Block]
    waves: bool

    def __post_init__(self) -> None:
        if len(self.blocks) != 1 and not 0 < len(self.blocks) == len(self.shells):
            raise ValueError("a simulator holds one block, or several with shells")

    @property
    def shells(self) -> dict[str, Shell]:
        return {block.name: block.shell for block in self.blocks if block.shell}

    @property
    def top(self) -> str:
        return "top" if self.shells else self.blocks[0].module

    @property
    def title(self) -> str:
        return " and the ".join(block.name for block in self.blocks)

    @property
    def define_flags(self) -> list[str]:
        defines = [each for shell in self.shells.values() for each in shell.defines.items()]
        return [f"-D{name}={value}" for name, value in defines]

    def key(self, lazy: bool = False) -> str:
        """It follows the Verilog, so that an edit which leaves that alone compiles nothing."""
        return digest(
            *(verilog_file(block, lazy and block.lazy) for block in self.blocks),
            self._top_text(),
            self._constants_text(),
            self.define_flags,
            self.waves,
            *self._shell_files(),
            *sorted(NATIVE.iterdir()),
        )

    def write_shells(self, folder: Path) -> list[Path]:
        """Write the top level, and list it with the rest of the SystemVerilog."""
        if not self.shells:
            return []
        constants, top = folder / "constants.sv", folder / "top.sv"
        constants.write_text(self._constants_text())
        top.write_text(self._top_text())
        return [NATIVE / "harness.sv", constants, *self._shell_files(), top]

    def _shell_files(self) -> list[Path]:
        return list({file: None for shell in self.shells.values() for file in shell.files})

    def _constants_text(self) -> str:
        lines = []
        for module, shell in {shell.module: shell for shell in self.shells.values()}.items():
            values = [f"  localparam int {name} = {n:d};" for name, n in shell.constants.items()]
            lines += [f"package {module}_constants;", *values, "endpackage"] if values else []
        return "\n".join([*lines, ""])

    def _top_text(self) -> str:
        last = len(self.shells) - 1
        lines = [_TOP.format(last=last, clocks=MOST_RECORDED_CLOCKS)]
        for index, (name, shell) in enumerate(self.shells.items()):
            values = {"BUFFERS": index * BUFFERS_PER_SHELL, **shell.parameters}
            parameters = ", ".join(f".{key}({value})" for key, value in values.items())
            ports = f".request(request[{index}]), .done(done[{index}])"
            lines.append(f"  {shell.module} #({parameters}) {name} ({ports});")
        return "\n".join([*lines, "endmodule", ""])
