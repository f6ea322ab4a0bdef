"""One line that says where a guest went wrong, and the likely cause."""

from systemorph.sim.dap.fetch import BlankCode
from systemorph.sim.dap.loader import Layout
from systemorph.sim.dap.memory import BusError
from systemorph.sim.dap.processor import GuestFault, Mode, Processor
from systemorph.sim.dap.semihosting import GuestMemory
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.cxx_names import short_name
from systemorph.sw.toolchain.elf import Content, Program

_NULL_PAGE = 0x1000


def locate(program: Program, address: int) -> str:
    function = program.function_at(address)
    return f"pc {address:#010x}" + (f" in {short_name(function.name)}" if function else "")


def whereabouts(processor: Processor, program: Program) -> str:
    """The pc and its function, and how the guest came there if that says more."""
    place = locate(program, processor.pc)
    if processor.mode is Mode.UND and processor.last_undefined is not None:
        origin = locate(program, processor.last_undefined)
        return f"{place}, after an undefined instruction at {origin}"
    link = Location(processor.registers[program.isa.link_register])
    caller = program.function_at(link.address - 2)
    if caller and not program.function_at(processor.pc):
        return f"{place}, last called from {short_name(caller.name)}"
    return place


def describe_fault(
    fault: GuestFault, processor: Processor, program: Program, layout: Layout
) -> tuple[str, bool]:
    """The line, and whether it blames a wild pointer."""
    place = whereabouts(processor, program)
    source, target = map(Location, processor.last_jump)
    if isinstance(fault, BusError) and fault.address == processor.pc == target.address and source:
        place = locate(program, source.address)
    bottom, top = layout.stack
    overflow = f"stack overflow; the stack holds {top - bottom >> 10} KB"
    # On a board the stack runs into code or data, and the fault comes later.
    overflowed = 0 < processor.lowest_sp < bottom
    if not isinstance(fault, BusError):
        return f"{place}: {fault}" + (f" (after a {overflow})" if overflowed else ""), False

    below_stack = layout.stack_floor <= fault.address < bottom
    overflowed |= below_stack and processor.registers[program.isa.stack_pointer] < bottom + 64
    wild = not overflowed and fault.address >= _NULL_PAGE
    cause = overflow if overflowed else "wild pointer" if wild else "null pointer"
    state = "holds only zeros" if isinstance(fault, BlankCode) else "is not mapped"
    return f"{place}: {fault}, which {state} ({cause})", wild


def check_state(program: Program, memory: GuestMemory, address: int, thumb: bool) -> None:
    """Stop a guest that is about to run ARM code as Thumb or the reverse, before it runs wild."""
    if program.content_at(address) is not (Content.ARM if thumb else Content.THUMB):
        return
    for segment in program.segments:
        offset = address - segment.address
        if offset >= 0 and segment.data[offset : offset + 4] == memory.read(address, 4):
            code, state = ("ARM", "Thumb") if thumb else ("Thumb", "ARM")
            raise GuestFault(
                f"{code} code entered in {state} state; a function pointer lost its Thumb bit, "
                "or an assembly label lacks `.type name, %function`"
            )
