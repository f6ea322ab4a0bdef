"""Runs board.v under cocotb and Icarus, touching only its pins. Start it with `make sim`."""

import sys
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, Timer
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

CLOCK_PS = 83_334  # 12 MHz
BIT_PS = 1_000_000


async def receive(pin) -> str:
    await FallingEdge(pin)
    await Timer(BIT_PS // 2, "ps")
    bits = []
    for _ in range(9):
        await Timer(BIT_PS, "ps")
        bits.append(int(pin.value))
    assert bits.pop() == 1, "no stop bit"
    return chr(sum(bit << place for place, bit in enumerate(bits)))


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def the_firmware_reports(board):
    Clock(board.clk, CLOCK_PS, "ps").start(start_high=False)
    text = ""
    while not text.endswith("done\r\n"):
        text += await receive(board.uart_tx)
    Path("uart.txt").write_text(text, newline="")
    assert board.led_hot.value == 1
    assert board.led_trap.value == 0


if __name__ == "__main__":
    out, *sources = sys.argv[1:]
    runner = get_runner("icarus")
    runner.build(
        sources=sources,
        hdl_toplevel="board",
        build_dir=out,
        defines={"RISCV_FORMAL": 1},
        build_args=["-g2005"],  # read as SystemVerilog, Amaranth's logic starts as X
        timescale=("1ps", "1ps"),
        always=True,
    )
    results = runner.test(test_module="simulate", hdl_toplevel="board", build_dir=out)
    sys.exit(get_results(results) != (1, 0))
