"""`select` as a Python function."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from systemorph.cli.output import claim_folder, prepare_folder, write_file, write_report
from systemorph.cli.play import parse_play, parse_until
from systemorph.cli.select.gba_runner import GbaRunner
from systemorph.cli.select.page import write_select_page
from systemorph.cli.select.runner import ModelRunner
from systemorph.sim.dap.target import TARGETS, Target, load_target
from systemorph.sw.energy.table import EnergyTable, load_energy_table
from systemorph.sw.errors import InputError
from systemorph.sw.selector.budget import Budget, parse_budget, parse_budgets
from systemorph.sw.selector.building.pins import parse_pin
from systemorph.sw.selector.job import BuildCommand, SelectionJob, Sources, profile_program
from systemorph.sw.selector.measuring.measurement import Invocation
from systemorph.sw.selector.measuring.workloads import parse_workload, read_input
from systemorph.sw.selector.plan import MAX_PLAN_BYTES, SECTION_NAME
from systemorph.sw.selector.result import Selection
from systemorph.sw.selector.search.hybrid import PAPER_SETTINGS, SearchSettings
from systemorph.sw.toolchain.board_link import LINK_FILES, SIGNATURE
from systemorph.sw.toolchain.gcc import GCC, Mode

DEFAULT_BUDGET = "50%"
"""For `sim`: the busy functions become ARM, while the C library stays Thumb."""

_LIBRARIES: dict[str, Mode | None] = {"auto": None, "arm": Mode.ARM, "thumb": Mode.THUMB}


@dataclass(frozen=True)
class SelectResult:
    elf: Path
    selection: Selection


def select(
    sources: Sequence[Path] = (),
    *,
    budget: str,
    out: Path,
    target: str = "dap",
    flags: Sequence[str] = (),
    library: str = "auto",
    build: str | None = None,
    elf: Path | None = None,
    compiler: str = GCC,
    sections: Sequence[str] = (),
    pins: Sequence[str] = (),
    workloads: Sequence[str] = (),
    arguments: Sequence[str] = (),
    stdin: Path | None = None,
    host_folder: Path | None = None,
    max_cycles: int | None = 1_000_000_000,
    until: str | None = None,
    keys: Path | None = None,
    save: Path | None = None,
    heap: str | None = None,
    paper_parameters: bool = False,
    objective: str = "cycles",
    energy_table: Path | None = None,
) -> SelectResult:
    """Writes program.elf, plan.json and the reports into `out`. Text is as the command takes it."""
    timing = load_target(target, heap=heap)
    total, region_budgets = parse_budgets(budget, timing.board.code if timing.board else None)
    if library.lower() not in _LIBRARIES:
        raise InputError(f"unknown library {library!r}; choose one of {', '.join(_LIBRARIES)}")
    prices = _prices(objective, energy_table)
    program: Sources | BuildCommand
    if build is None and elf is None and compiler == GCC:
        program = Sources([Path(each) for each in sources], flags, _LIBRARIES[library.lower()])
    elif build is None or elf is None:
        raise InputError("your own build needs both --build, the command, and --elf, its result")
    elif sources or flags or library != "auto":
        raise InputError("with --build, the sources, flags and library are the build's own")
    else:
        program = BuildCommand(build, Path(elf), compiler)
    job = SelectionJob(
        program=program,
        runner=replace(_runner(timing, max_cycles, until, host_folder, keys, save), prices=prices),
        board=timing.board,
        region_budgets=region_budgets,
        sections=dict(map(_parse_section, sections)),
        pins=[parse_pin(text) for text in pins],
        workloads=[parse_workload(text) for text in workloads],
        invocation=_invocation(arguments, stdin),
    )
    subject = ", ".join(Path(each).name for each in ([elf] if elf else sources))
    with claim_folder(Path(out)) as out:
        result = _run(job, total, PAPER_SETTINGS if paper_parameters else SearchSettings(), out)
        write_report(out, "select", {"target": target, **report_fields(result.selection)})
        write_select_page(out, subject, result.selection, target)
    return result


def compile_selected(
    sources: Sequence[Path],
    *,
    out: Path,
    budget: str = DEFAULT_BUDGET,
    flags: Sequence[str] = (),
    max_cycles: int | None = None,
    target: Target = TARGETS["dap"],
    arguments: Sequence[str] = (),
    stdin: bytes | None = None,
    host_folder: Path | None = None,
) -> SelectResult:
    """The compile step of `sim`: writes program.elf and plan.json into `out`."""
    program = Sources([Path(source) for source in sources], flags)
    job = SelectionJob(
        program=program,
        runner=ModelRunner(target, max_cycles, (), host_folder),
        board=target.board,
        invocation=Invocation(tuple(arguments), stdin),
        fewest_runs=True,
    )
    return _run(job, parse_budget(budget), SearchSettings(), out)


def report_fields(selection: Selection) -> dict[str, object]:
    fields = asdict(selection, dict_factory=_without_unmeasured_energy)
    del fields["program"], fields["plan"], fields["link_files"]
    del fields["predicted_cost"], fields["front"]
    unit = "energy_pj" if selection.minimises_energy else "cycles"
    return {
        "library": selection.plan.library,
        "objective": "energy" if selection.minimises_energy else "cycles",
        "predicted_cycles": None,
        f"predicted_{unit}": selection.predicted_cost,
        **fields,
        "front": [
            {"code_bytes": size, "cycles": None, unit: cost} for size, cost in selection.front
        ],
    }


def _without_unmeasured_energy(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {key: value for key, value in fields if (key, value) != ("energy_pj", None)}


def _prices(objective: str, table: Path | None) -> EnergyTable | None:
    if objective.lower() == "energy":
        return load_energy_table(table)
    if objective.lower() != "cycles":
        raise InputError(f"unknown objective {objective!r}; choose cycles or energy")
    if table is not None:
        raise InputError("an energy table is for --objective energy; add that")
    return None


def _run(
    job: SelectionJob, budget: Budget | None, settings: SearchSettings, out: Path
) -> SelectResult:
    prepare_folder(out)
    _refuse_to_replace(out / "plan.json", '"plan_version"')
    for name in LINK_FILES if job.writes_script else ():
        _refuse_to_replace(out / name, SIGNATURE)
    with profile_program(job) as session:
        selection = session.select(budget, settings)
    elf = out / "program.elf"
    write_file(elf, selection.program)
    elf.chmod(elf.stat().st_mode | 0o111)  # qemu-arm runs only executable files
    for name, text in {"plan.json": selection.plan.to_json(), **selection.link_files}.items():
        write_file(out / name, text.encode())
    return SelectResult(elf, selection)


def _refuse_to_replace(path: Path, mark: str) -> None:
    """Projects have files of these names. Ours hold the mark."""
    with suppress(OSError), path.open(errors="replace") as file:
        text = file.read(MAX_PLAN_BYTES)
        if text and mark.lower() not in text.lower():
            raise InputError(f"{path} is yours and would be replaced; choose another --out folder")


def _invocation(arguments: Sequence[str], stdin: Path | None) -> Invocation:
    return Invocation(tuple(arguments), None if stdin is None else read_input(Path(stdin)))


def _check_folder(folder: Path | None) -> Path | None:
    if folder is not None and not Path(folder).is_dir():
        raise InputError(f"the host folder {folder} is not a folder")
    return folder and Path(folder)


def _runner(
    target: Target,
    max_cycles: int | None,
    until: str | None,
    host_folder: Path | None,
    keys: Path | None,
    save: Path | None,
) -> ModelRunner:
    stop_points, folder = parse_until(until), _check_folder(host_folder)
    play = parse_play(target, stop_points, keys, save)
    if target.board and target.board.console:
        return GbaRunner(target, max_cycles, stop_points, folder, play=play)
    return ModelRunner(target, max_cycles, stop_points, folder)


def _parse_section(text: str) -> tuple[str, str]:
    region, _, section = (part.strip() for part in text.partition("="))
    if not re.fullmatch(SECTION_NAME, section):
        raise InputError(f"'{text}' does not name a region and its section, as in ram=.ramfunc")
    return region.lower(), section
