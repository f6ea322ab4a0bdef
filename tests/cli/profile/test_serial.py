"""`systemorph profile --serial` through pseudo-terminals: the SoC's RTL, and devices that fail."""

import json
import os
import select
import struct
import subprocess
import threading
import tty
from contextlib import contextmanager

import pytest

from systemorph.cli.profile.api import profile_serial
from systemorph.cli.profile.running import widener
from systemorph.cli.soc.api import run_soc
from systemorph.rtl.dna_fabric.geometry import FPGA
from systemorph.rtl.profiler.registers import Register
from systemorph.rtl.soc.memory_map import Device, System, system
from systemorph.rtl.soc.uart import LEAST_DIVISOR
from systemorph.sim.harness.job import run_job
from systemorph.sim.soc.driver import SerialLine, build_soc
from systemorph.sw.errors import InputError
from systemorph.sw.soc import serial
from systemorph.sw.soc.host_line import open_line
from systemorph.sw.toolchain.elf import Program, Segment, read_elf
from tests.cli.commands import SYSTEMORPH, systemorph
from tests.guests import build_riscv_assembly
from tests.profiler.reference import assert_counts_are_the_models

BYTE_CLOCKS = 10 * LEAST_DIVISOR
AGEING = Device.PROFILER + 4 * Register.AGEING_PERIOD.address


def bare_program(each_round):
    """With no firmware. It never ends, and its loop's hot path leads whenever it is read."""
    source = f"""
            li t0, {AGEING}; sw zero, (t0); li s1, {system(System.CONSOLE)}; li s2, 7
        .type forever, @function
        forever:
            call work; {each_round}; j forever
        .size forever, . - forever
        .type work, @function
        work:
            li t0, 7
        1:  .rept 8; div t1, t0, s2; .endr
            andi t1, t0, 3; beqz t1, 2f; addi s3, s3, 1
        2:  addi t0, t0, -1; bnez t0, 1b
            ret
        .size work, . - work
    """
    return build_riscv_assembly(source, "-march=rv32im", "-Wl,-Ttext=0")


@contextmanager
def terminal():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    with os.fdopen(ours, "r+b", 0) as device, os.fdopen(theirs, "r+b", 0):
        yield device, os.ttyname(theirs)


def waiting(device, seconds=0):
    return device.read(4096) if select.select([device], [], [], seconds)[0] else b""


async def serve_commands(dut, job):
    """The SoC runs on while each command has its serial line."""
    loading, commands = job
    line, results = SerialLine(dut), []
    await line.exchange(loading, 60_000)
    for command in commands:
        with terminal() as (device, port):
            os.set_blocking(device.fileno(), False)
            command = [SYSTEMORPH, "profile", *map(str, command), "--serial", port]
            host = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            while host.poll() is None:
                sent = waiting(device, 0.002)
                device.write(await line.exchange(sent, BYTE_CLOCKS * (len(sent) + 8)))
            results.append((host.returncode, host.communicate()[0].decode()))
    return results


def on_the_soc(elf, *commands):
    code = read_elf(elf).segments[0]
    loading = serial.loading({code.address: code.data})
    commands = [(elf, "--timeout", 30, "--threshold", 10, *each) for each in commands]
    return run_job(build_soc(FPGA), serve_commands, (loading, commands))


def read_report(out):
    return json.loads((out / "report.json").read_text())


def test_the_running_socs_counts_are_the_models_though_its_console_never_pauses(tmp_path):
    # The console's queue stays full, so its text comes between the words of an answer too.
    printing = "; ".join(f"li t1, {byte}; sw t1, (s1)" for byte in "1 é\n".encode() * 40)
    elf = bare_program(printing)
    ((status, printed),) = on_the_soc(elf, ("--out", tmp_path))
    assert status == 0, printed
    report = read_report(tmp_path)
    assert_counts_are_the_models(report, elf)
    assert report["profiler"]["parameters"] == {"address_bits": 17, "count_bits": 16}
    hottest = report["loops"][0]
    assert (hottest["function"], hottest["closed"]) == ("work", True)
    not_taken = [hottest["head"], hottest["head"] + 4 * 10]
    for method in "method1", "method2":
        assert hottest["methods"][method]["blocks"] == not_taken
    assert "work" in printed and "work" in (tmp_path / "report.html").read_text()


@pytest.mark.long
def test_the_block_counts_on_after_a_reading_and_seconds_counts_afresh(tmp_path):
    first, second, third = (tmp_path / name for name in "abc")
    afresh = "--seconds", 0.01, "--ageing-period", 1 << 20
    commands = [("--out", first), ("--out", second, *afresh), ("--out", third)]
    *readings, (status, printed) = on_the_soc(
        elf := bare_program("nop"), *commands, ("--out", third, "--address", "0x80")
    )
    assert [status for status, _ in readings] == [0, 0, 0], readings
    assert_counts_are_the_models(read_report(first), elf)
    blocks = [read_report(out)["profiler"] for out in (first, second, third)]
    assert [block["ageing_period"] for block in blocks] == [0, 32768, 0]
    assert blocks[0]["events"] > blocks[1]["events"] < blocks[2]["events"]
    assert (status, "has no profiler" in printed) == (2, True)


@pytest.mark.long
def test_a_block_that_has_seen_nothing_has_an_empty_report(tmp_path):
    job = b"", [("--out", tmp_path, "--timeout", 30)]
    ((status, printed),) = run_job(build_soc(FPGA), serve_commands, job)
    assert (status, read_report(tmp_path)["edges"]) == (0, [])
    assert "No loop reached the threshold" in printed


@pytest.mark.long
def test_a_c_program_is_read_while_the_array_keeps_the_bus_busy(tmp_path):
    (tmp_path / "my.c").write_text("""
        #include <stdlib.h>
        unsigned data[300];
        __attribute__((noipa)) void stir(unsigned round) {
            for (int i = 0; i < 300; i++) data[i] += data[i] >> 3 ^ round;
        }
        int main(int count, char **words) {
            for (unsigned round = atoi(words[count - 1]); round; round--) stir(round);
            return 0;
        }
    """)
    ran = run_soc([tmp_path / "my.c"], out=tmp_path, arguments=["0099"])
    assert ran.report["accelerated"]["dna_cycles"] > ran.report["accelerated"]["cycles"] / 2
    short, endless = (serial.swapped(word) for word in (b"0099", b"-099"))
    loading = (tmp_path / "program.load").read_bytes()
    assert loading.count(short) == 1
    command = tmp_path / "program.elf", "--out", tmp_path, "--timeout", 3, "--threshold", 50
    job = loading.replace(short, endless), [command]
    ((status, printed),) = run_job(build_soc(FPGA), serve_commands, job)
    assert status == 0, printed
    assert "main" in {loop["function"] for loop in read_report(tmp_path)["loops"]}


@contextmanager
def device_that(answer):
    """`answer` is given each burst of bytes, and returns what to send, or None to hang up."""
    with terminal() as (device, port):
        done = threading.Event()

        def serve():
            while not done.is_set():
                if sent := waiting(device, 0.01):
                    if (reply := answer(sent)) is None:
                        device.close()
                        break
                    device.write(reply)

        (thread := threading.Thread(target=serve)).start()
        try:
            yield port
        finally:
            done.set()
            thread.join()


def test_a_silent_device_times_out_with_a_clear_message(tmp_path):
    with terminal() as (_, port):
        result = systemorph("profile", "--serial", port, "--timeout", 0.02, "--out", tmp_path)
    assert result.returncode == 2
    assert f"{port} did not answer within 0.02 s" in result.stderr
    assert not (tmp_path / "report.json").exists()


@pytest.mark.parametrize(
    ("reply", "timeout", "cause"),
    [
        (b"Command not found\nlitex> ", 0.1, "Command not found.* no UARTBone bridge's answer"),
        (bytes(64), 30, "cannot be told from a UARTBone bridge's answers"),
        (bytes(4), 30, "no profiler .* at 0x90000000: its VERSION reads 0x0"),
        (b"\xff" * 4, 30, "its VERSION reads 0xffffffff"),
        (b"\0\0\0\1", 30, "its CLEAR reads 0x1"),
        (None, 30, "connection .* was lost"),
    ],
    ids=["console", "binary", "empty bus", "bus error", "memory", "unplugged"],
)
def test_a_wrong_device_is_named_and_never_written_to(reply, timeout, cause, tmp_path):
    heard = []
    with device_that(lambda sent: heard.append(sent) or reply) as port:
        with pytest.raises(InputError, match=cause):
            profile_serial(port, tmp_path, timeout=timeout)
    assert set(b"".join(heard)[::6]) == {serial.Command.READ}


def test_what_is_no_free_serial_port_is_refused(tmp_path):
    (tmp_path / "file").write_text("kept")
    with terminal() as (_, port), open_line(port, 9600, 1):
        for name, cause in (
            (tmp_path / "missing", "No such file"),
            (tmp_path / "file", "no serial port"),
            (port, "another program is using it"),
        ):
            with pytest.raises(InputError, match=f"cannot open {name}: .*{cause}"):
                profile_serial(name, tmp_path)
    assert (tmp_path / "file").read_text() == "kept"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"address": 0x9000_0004}, "multiple of 0x80"),
        ({"timeout": 0}, "--timeout must be above 0"),
        ({"seconds": float("nan")}, "--seconds must be above 0"),
        ({"baud": 0}, "--baud"),
        ({"ageing_period": 0}, "needs --seconds"),
    ],
)
def test_a_bad_option_is_refused_before_the_port_is_opened(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        profile_serial(tmp_path / "missing", tmp_path, **options)


def test_wide_counters_are_found_amid_text_by_their_sum():
    counters = [0x4142_0043 + 0x0100_0020 + 77, 0x4142_0043, 0x0100_0020]
    reply = b"ABC ".join([b"", *(struct.pack(">I", each) for each in counters), b""])
    with device_that(lambda _: reply) as port, open_line(port, 9600, 30) as line:
        assert line.read_account(0, 77) == counters
    with device_that(lambda _: reply) as port, open_line(port, 9600, 0.2) as line:
        assert line.read_account(0, 78) is None


def test_a_read_that_is_lost_behind_a_write_is_repeated_alone_and_later_given_more_time():
    heard = []

    def answer(sent):
        heard.append(sent)
        return b"" if len(heard) == 1 else b"text\0\0\0\7"

    with device_that(answer) as port, open_line(port, 9600, 0.3) as line:
        assert [line.read(8, after=(4, 1)) for _ in range(2)] == [[7], [7]]
    assert heard[1] == next(serial.reads(8, 4))
    assert len(heard[-1]) > len(heard[0])


def test_addresses_get_their_upper_bits_back_unless_two_places_share_them():
    def program(*spans):
        segments = [Segment(start, bytes(size), size, start, False, True) for start, size in spans]
        return Program(None, 0, tuple(segments), (), {}, ())

    widen = widener(program((0x4000_FF00, 0x200), (0x1000_2000, 16)), 16)
    assert [*map(widen, (0xFF04, 0x4, 0x2008, 0x3000))] == [
        *(0x4000_FF04, 0x4001_0004, 0x1000_2008, 0x3000)
    ]
    assert widener(program((0, 0x100), (0x4000_0080, 16)), 16) is None
    assert widener(program((0, 0x10004)), 16) is None
