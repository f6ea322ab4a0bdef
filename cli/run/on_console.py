"""A run on a Game Boy Advance: on our model if that is enough, and otherwise again on mGBA."""

from dataclasses import replace

from systemorph.cli.run.on_model import run_on_model
from systemorph.cli.run.request import Request
from systemorph.cli.run.result import RunResult, profile_of
from systemorph.cli.run.rewind import RewindableInput, RewindableOutput
from systemorph.sim.dap.faults import locate
from systemorph.sim.dap.host_files import HostFolder, apply_changes
from systemorph.sim.gba.cartridge import Cartridge
from systemorph.sim.gba.emulator import Emulator
from systemorph.sim.gba.handover import needs_console, trial_target, without_frames
from systemorph.sim.gba.measure import measure_emulator
from systemorph.sim.gba.picture import as_png
from systemorph.sim.gba.play import Play


def run_on_gba(
    request: Request, cartridge: Cartridge, play: Play
) -> tuple[RunResult, dict[str, bytes]]:
    """Also gives the files for the output folder."""
    if (target := trial_target(request.target, request.program, play)) is None:
        return _run_on_mgba(request, cartridge, play)

    stdin = RewindableInput(request.stdin) if request.stdin else None
    stdout, stderr = RewindableOutput(request.stdout_sink), RewindableOutput(request.stderr_sink)
    request = replace(
        request,
        stdin=stdin.stream if stdin else None,
        stdout_sink=stdout.write,
        stderr_sink=stderr.write,
    )
    trial = replace(request, target=target)
    machine = trial.machine(private_files=True)
    result = run_on_model(trial, machine)
    if not needs_console(machine):
        if request.host_folder:
            apply_changes(request.host_folder, machine.host.files.changes())
        return result, {}
    for stream in stdin, stdout, stderr:
        if stream:
            stream.rewind()
    return _run_on_mgba(request, cartridge, play)


def _run_on_mgba(
    request: Request, cartridge: Cartridge, play: Play
) -> tuple[RunResult, dict[str, bytes]]:
    assert request.target.board
    emulator = Emulator(
        cartridge,
        request.target.board,
        play,
        files=HostFolder(request.host_folder),
        arguments=request.arguments,
        stdin=request.stdin,
        stdout_sink=request.stdout_sink,
        stderr_sink=request.stderr_sink,
    )
    run = measure_emulator(emulator, request.max_cycles, without_frames(request.until))
    shared, problem = emulator.shared, None
    if run.fault:
        problem = f"the guest faulted at {run.fault.description}"
    elif run.cut_short or (run.idles_in and emulator.exit_code is None):
        cure = "say where to stop, as with --until frame:60"
        if request.until:
            cure = "if it is not in an endless loop, raise --max-cycles"
        problem = (
            f"the guest was still running after {emulator.cycles:,} cycles, at "
            f"{locate(request.program, emulator.pc)}; "
            f"{'it is in an endless loop' if run.idles_in else cure}"
        )
    others = {"BIOS": shared.bios_cycles, "DMA": shared.dma_cycles}
    result = RunResult(
        target=request.target_name,
        caches=False,
        exit_code=None if problem else run.exit_code,
        problem=problem,
        cycles=emulator.cycles,
        instructions=shared.instructions,
        stdout=emulator.host.stdout.kept.decode(errors="replace"),
        warnings=[*run.warnings, *emulator.host.omissions()],
        busy_cycles=run.cycles,
        interrupts={"taken": shared.interrupts, "worst_latency": None, "lost_ticks": None},
        frames=emulator.pictures,
        lag_frames=emulator.lag_frames,
        functions=profile_of(request.program, run, **others) if request.profile else None,
    )
    files = {"frame.png": as_png(emulator.picture()), "final.sav": emulator.save_memory()}
    return result, {name: content for name, content in files.items() if content}
