"""A run on the SoC, against the processor model's."""

from systemorph.sim.dap.machine import Machine
from systemorph.sim.soc.driver import SocRun
from systemorph.sw.ranges import Range


def data_span(model: Machine) -> Range:
    """In whole words: the variables, and the heap as far as a run that has ended wrote it.

    The stack is left out: once a program has ended, nothing there is live.
    """
    writable = [each for each in model.program.segments if each.writable]
    if not writable:
        return 0, 0
    start, end = writable[0].address // 4 * 4, writable[-1].end
    last = model.layout.stack[0]
    if last > end and model.memory.is_ram(end, last - end):
        end += len(model.memory.read(end, last - end).rstrip(b"\0"))
    return start, max(start, -(-min(end, last) // 4) * 4)


def first_difference(run: SocRun, model: Machine) -> str | None:
    """In words, with the SoC's value first."""
    ending, errors = run.ending, model.host.stderr.length
    if ending.exit_code is None:
        return "it did not exit"
    # The SoC has one line for both streams.
    printed = iter(ending.stdout)
    is_whole = all(byte in printed for byte in model.stdout)
    if not is_whole or len(ending.stdout) != model.host.stdout.length + errors:
        return "its output"
    if ending.exit_code != (model.exit_code or 0) % 256:
        return f"exit status: {ending.exit_code} against {model.exit_code}"
    for start, content in run.memory.items():
        expected = model.memory.read(start, len(content))
        for address, (ours, theirs) in enumerate(zip(content, expected, strict=True), start):
            if ours != theirs:
                return f"memory at {address:#010x}: {ours:#04x} against {theirs:#04x}"
    return None
