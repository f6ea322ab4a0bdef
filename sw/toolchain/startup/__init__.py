"""The start-up code that goes with our linker script."""

from pathlib import Path

from systemorph.sw.toolchain.board import Board
from systemorph.sw.toolchain.board_link import SIGNATURE, ram_names

_FOLDER = Path(__file__).parent

# A program without the C library's crt0 has a `_start` of its own.
_ENTER_ON_A_CONSOLE = """\
    .weak _mainCRTStartup
    ldr r1, =_mainCRTStartup
    cmp r1, #0
    ldrne r0, =start_c
"""


def startup_code(board: Board) -> str:
    """Sets the wait states, fills RAM, and goes on to the C library."""
    waits = header = ""
    if board.waitcnt:
        header = "    b 1f\n    .space 188 @ the cartridge header, for gbafix to fill\n1:\n"
        waits = (
            f"    ldr r0, ={board.waitcnt.address:#x}\n"
            f"    ldr r1, ={board.waitcnt.startup_value:#x}\n"
            "    strh r1, [r0]\n"
        )
    away = [name for name in ram_names(board) if name != board.code]
    copied = [f"{kind}_{name}" for name in away for kind in ("code", "named")]
    copied += [f"data_{name}" for name in ram_names(board)]
    steps = [
        f"    ldr r0, =__{part}_start\n    ldr r1, =__{part}_end\n"
        f"    ldr r2, =__{part}_image\n    bl .Lcopy\n"
        for part in copied
    ] + [
        f"    ldr r0, =__bss_{name}_start\n    ldr r1, =__bss_{name}_end\n    bl .Lclear\n"
        for name in ram_names(board)
    ]
    library = f"    .equ HEAP_END, {board.region(board.data).end:#x}\n"
    library += (_FOLDER / "heap.s").read_text()
    if board.host_port is not None:
        library += f"\n    .equ HOST_PORT, {board.host_port:#x}\n"
        library += (_FOLDER / "console.s").read_text()
    return f"""@ {SIGNATURE} Link it with link.ld.
    .syntax unified
    .arm
    .section .reset, "ax"
    .global __reset
    .type __reset, %function
__reset:
{header}{waits}{"".join(steps)}    ldr sp, ={board.initial_sp:#x}
    ldr r0, =_start
{_ENTER_ON_A_CONSOLE if board.console else ""}    bx r0

@ Both fill from r0 up to r1: eight words at a time, then the rest.
.Lcopy:
    sub r3, r1, r0
    cmp r3, #32
    ldmhs r2!, {{r4-r11}}
    stmhs r0!, {{r4-r11}}
    bhs .Lcopy
2:  cmp r0, r1
    ldrlo r4, [r2], #4
    strlo r4, [r0], #4
    blo 2b
    bx lr
.Lclear:
    adr r2, .Lzeros
    ldm r2, {{r4-r11}}
3:  sub r3, r1, r0
    cmp r3, #32
    stmhs r0!, {{r4-r11}}
    bhs 3b
    b 2b
.Lzeros:
    .space 32
    .pool
    .size __reset, . - __reset

@ newlib's own would set 20 KB aside for the stacks of the exception modes.
    .global _stack_init
    .type _stack_init, %function
_stack_init:
    bx lr
    .size _stack_init, . - _stack_init

{library}"""
