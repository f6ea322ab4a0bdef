"""Timers, the interrupt controller, the UART, waiting and mirrors, on a few instructions each."""

import io
import random
import re

import pytest

from systemorph.cli.run import run_program
from systemorph.sim.dap.devices.journal import Journal, Replay
from systemorph.sim.dap.machine import Stop
from systemorph.sim.dap.processor import Mode
from tests.dap.devices.boards import BOARD, START_TICKS, boot, firmware

WORK = "ldr r2, =3000; 1: mla r3, r2, r3, r2; subs r2, #1; bne 1b"
WAIT_FOR_TICKS = "1: cmp r11, #{}; blo 1b"


def finished(*code, **options):
    machine = boot(*code, **options)
    assert machine.run(10**12) is Stop.EXITED, machine.problem
    return machine


def test_an_irq_enters_its_vector_at_the_first_boundary_after_the_period():
    machine = boot(f"{START_TICKS}; cmp r0, r0; 1: add r2, #1; b 1b")
    machine.patch(0x18, False)
    assert machine.run() is Stop.TRAP
    # The timer starts with the store at cycle 8; an addition takes 1, a branch or an entry 3.
    assert 8 + 1000 + 3 <= machine.cycles <= 8 + 1000 + 2 + 3
    assert machine.peripherals.counts.worst_latency == machine.cycles - 1008
    assert (machine.mode, machine.cpsr & 0xE0, machine.spsr) == (Mode.IRQ, 0x80, 0x6000_001F)
    assert machine.registers[14] - 4 - machine.program.symbol("main") in (28, 32)


@pytest.mark.parametrize("thumb", [False, True])
def test_interrupted_work_gives_the_same_result(thumb):
    work = WORK
    if thumb:
        work = """adr r2, 2f + 1; bx r2; .thumb; 2: ldr r2, =3000; adr r4, 3f
            1: muls r3, r2; adds r3, r2; subs r2, #1; bne 1b; bx r4; .arm; 3:"""
    quiet = finished(f"{work}; exit")
    busy = finished(f"put LOAD, 97; {START_TICKS}; {work}; put CONTROL, 0; exit")
    assert busy.registers[3] == quiet.registers[3] != 0
    assert busy.registers[11] == pytest.approx(busy.cycles / 97, abs=1.5)


def test_a_masked_request_is_taken_as_soon_as_it_is_unmasked():
    machine = finished(f"put SET, 2; put CONTROL, 3; {WORK}; msr cpsr_c, #0x1F; mov r5, r11; exit")
    assert machine.registers[5] == 1
    assert machine.peripherals.counts.lost_ticks == (machine.cycles - 8) // 1000 - 1
    assert "ticks were lost" in machine.peripherals.warnings()[0]


@pytest.mark.parametrize(
    "wait",
    [
        WAIT_FOR_TICKS.format(50),
        "1: put SLEEP, 0; cmp r11, #50; blo 1b",
        "1: msr cpsr_c, #0x9F; mov r4, r11; msr cpsr_c, #0x1F; cmp r4, #50; blo 1b",
        "1: bl 2f; blo 1b; exit; 2: push {lr}; cmp r11, #50; pop {pc}",
        "put CONTROL, 1; 1: get r4, FIRED; tst r4, #1; beq 1b; put TICK_ACK, 1;"
        "add r11, #1; cmp r11, #50; blo 1b",
    ],
    ids=["flag", "sleep", "critical section", "call", "polled"],
)
def test_waiting_skips_ahead(wait):
    machine = finished(f"put PRESCALE, 999999; {START_TICKS}; mov sp, #0x7000; {wait}; exit")
    assert machine.cycles // 1000 == 50 * 10**6
    assert machine.instructions < 3000
    assert machine.cycles - machine.peripherals.idle_cycles.total() < 6000


def test_slices_that_end_anywhere_change_nothing():
    code = f"put LOAD, 313; {START_TICKS}; {WORK}; 1: cmp r11, #120; blo 1b; get r6, COUNT; exit"
    whole, sliced, rng = finished(code, translate_after=None), boot(code), random.Random(1)
    while sliced.run(sliced.cycles + rng.choice([1, 7, 100, 900])) is Stop.LIMIT:
        pass
    assert whole.snapshot().first_difference(sliced.snapshot()) is None
    assert (whole.cycles, whole.instructions) == (sliced.cycles, sliced.instructions)
    assert whole.peripherals.idle_cycles == sliced.peripherals.idle_cycles != {}


def test_a_replay_needs_no_clock():
    code = f"put LOAD, 313; {START_TICKS}; {WORK}; get r6, COUNT; 1: cmp r11, #120; blo 1b; exit"
    first, second = boot(code), boot(code)
    first.peripherals.journal = Journal()
    first.run()
    second.peripherals.replay = Replay(first.peripherals.journal)
    while second.run(instruction_limit=second.instructions + 500) is Stop.LIMIT:
        second.cycles += 12345
    assert first.snapshot().first_difference(second.snapshot()) is None


def test_counts_go_up_or_down_at_their_own_rates():
    machine = finished(
        "put PRESCALE, 1; put CONTROL, 1; put CONTROL2, 1; .rept 68; nop; .endr;"
        "get r4, COUNT2; get r5, COUNT; put CONTROL, 0; get r6, COUNT; nop; get r7, COUNT; exit"
    )
    assert machine.registers[4:8] == [99 - 70 // 7, 76 // 2, 80 // 2, 80 // 2]


def test_a_read_may_acknowledge():
    machine = finished(
        "put CONTROL2, 1; 1: get r4, RAW; cmp r4, #4; bne 1b; get r5, STATUS;"
        "get r6, READ_ACK2; get r7, READ_ACK2; get r8, RAW; exit"
    )
    assert machine.registers[5:9] == [0, 1, 0, 0]


def test_the_lowest_line_comes_first_and_only_a_lower_one_nests():
    """Line 5's handler asks for lines 6 and 4. Each prints its number as it ends."""
    handler = """sub lr, #4; mrs r4, spsr; push {r4, r5, lr}; get r5, VECTOR
        mov r4, #1; lsl r4, r5; str r4, [r12, #ACK]; msr cpsr_c, #0x12
        cmp r5, #5; moveq r4, #0x50; streq r4, [r12, #REQUEST]
        add r5, #'0'; str r5, [r12, #SEND]; msr cpsr_c, #0x92; put END, 0
        pop {r4, r5, lr}; msr spsr_fsxc, r4; movs pc, lr"""
    main = """msr cpsr_c, #0xD2; mov sp, #0x8000; .irp n, 4, 5, 6, 7; put HANDLERS+4*\\n, \\n
        .endr; put ENABLE, 0xF0; put REQUEST, 0xA0; msr cpsr_c, #0x1F; exit"""
    assert finished(main, handler).stdout == b"4567"


def test_a_line_may_be_a_fiq_which_masks_both():
    fiq = "mrs r4, cpsr; mov r12, #0x40000000; put TICK_ACK, 1; subs pc, lr, #4"
    machine = finished(f"put FIQ, 2; {START_TICKS}; 1: cmp r4, #0; beq 1b; exit", "b .", fiq)
    assert machine.registers[4] & 0xFF == 0xD1


def test_a_timer_alone_needs_no_registers(tmp_path):
    board = tmp_path / "plain.toml"
    board.write_text(BOARD.read_text().partition("[mirrors")[0] + "[timers.tick]\nperiod = 5000")
    main = f"msr cpsr_c, #0x1F; {WAIT_FOR_TICKS.format(9)}; exit"
    assert finished(main, "add r11, #1; subs pc, lr, #4", board=board).cycles // 5000 == 9


@pytest.mark.parametrize(
    ("main", "irq"),
    [
        ("1: get r4, UART; tst r4, #2; beq 1b; bl irq; b 1b", "{}; bx lr"),
        ("put UART_ENABLE, 1; put SET, 8; msr cpsr_c, #0x1F; b .", "{}; subs pc, lr, #4"),
    ],
    ids=["polled", "by interrupt"],
)
def test_the_uart_echoes_until_its_input_ends(main, irq):
    set_baud = "put LINE, 0x80; put SEND, 12; put LINE, 3"
    echo = irq.format("get r4, RECEIVE; eor r4, #0x20; strb r4, [r12, #SEND]")
    elf = firmware(f"{set_baud}; {main}", echo)
    result = run_program(elf, target=str(BOARD), stdin=io.BytesIO(b"Hello"))
    assert (result.stdout, result.warnings) == ("hELLO", [])
    assert "it is in an endless loop" in result.problem


def test_a_mirror_repeats_its_region_with_its_timing_and_its_way_with_bytes():
    code = "mov r2, #0x100000; ldr r3, ={}; ldr r4, =0x11223344; str r4, [r3]; strb r4, [r3, #3];"
    mirrored, direct = (
        finished(f"{code.format(at)} ldr r5, [r2]; exit") for at in (0x200C00, 1 << 20)
    )
    assert mirrored.registers[5] == direct.registers[5] == 0x44443344
    assert mirrored.cycles == direct.cycles + 2  # its address takes a load


@pytest.mark.parametrize(
    ("main", "warning"),
    [
        ("put GPIO+4, 1", "not modelled.*gpio at 0x40000404"),
        ("put SET, 2; msr cpsr_c, #0x1F", "enables interrupts, but none came"),
        (f"put SET, 0x200; {START_TICKS}; {WORK}", "nothing in the board's file drives line 9$"),
    ],
)
def test_a_misleading_run_says_so(main, warning):
    (said,) = run_program(firmware(f"{main}; exit"), target=str(BOARD)).warnings
    assert re.search(warning, said)


def test_unmasking_with_no_line_enabled_is_no_cause_for_a_warning():
    assert finished("msr cpsr_c, #0x1F; exit").peripherals.warnings() == []
