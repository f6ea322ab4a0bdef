"""Applying a plan to one command of the user's own build.

The command first runs as it is, so diagnostics, dependency files and other side outputs are
GCC's own. Objects that the plan changes are then compiled again, silently.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from systemorph.sw.errors import InputError, ToolError
from systemorph.sw.processes.child import Group, run
from systemorph.sw.selector.building import sources
from systemorph.sw.selector.plan import FilePlan, Plan
from systemorph.sw.toolchain.command_line import CommandLine, read_command
from systemorph.sw.toolchain.gcc import BuildError, Mode, refuse_lto
from systemorph.sw.toolchain.objects import function_symbols, is_arm_object
from systemorph.sw.toolchain.translation_unit import TranslationUnit, source_name


@dataclass(frozen=True)
class CompileResult:
    status: int
    warnings: tuple[str, ...] = ()


def compile_with_plan(plan: Plan, words: Sequence[str]) -> CompileResult:
    command = read_command(words, Path.cwd())
    if command.c_sources:
        refuse_lto(command.words)
    with tempfile.TemporaryDirectory(prefix="systemorph-") as name:
        if command.links and command.c_sources:
            return _compile_and_link(plan, command, words, Path(name))
        if status := run_command([*words, *_library_flags(plan, command)]):
            return CompileResult(status)
        warnings: list[str] = []
        for index, source in command.c_sources.items():
            output = command.object_of(source)
            if output.is_file():  # and not /dev/null, as when a build tries out a flag
                unit = _unit(command, index, Path(name))
                _replace_object(plan, command.mode, unit, output, warnings)
        return CompileResult(0, tuple(warnings))


def run_command(words: Sequence[str], *, quiet: bool = False) -> int:
    try:
        status = run(words, Group.OURS, stderr=DEVNULL if quiet else None).returncode
    except OSError as error:
        raise ToolError(f"cannot run {words[0]}: {error.strerror}") from None
    return status if status >= 0 else 128 - status


def _replace_object(
    plan: Plan, mode: Mode, unit: TranslationUnit, output: Path, warnings: list[str]
) -> None:
    try:
        planned = _planned_object(plan, mode, unit, output, warnings)
        if planned != output:
            shutil.copyfile(planned, output)
    except BaseException:
        output.unlink()  # or make would take the unplanned object as up to date
        raise


def _library_flags(plan: Plan, command: CommandLine) -> list[str]:
    """The flag would also set the mode of any source among the inputs."""
    only_links = command.links and all(path.suffix in (".o", ".a") for path in command.other_inputs)
    return [f"-m{plan.library}"] if plan.library and only_links else []


def _unit(command: CommandLine, index: int, folder: Path) -> TranslationUnit:
    (folder / str(index)).mkdir()
    return TranslationUnit(command.c_sources[index], command.compiler, folder / str(index))


def _compile_and_link(
    plan: Plan, command: CommandLine, words: Sequence[str], folder: Path
) -> CompileResult:
    """The program as written may not fit its memory, so that first link may fail unnoticed."""
    first = run(_found(words), Group.OURS, stdout=PIPE, stderr=PIPE)
    planned = list(command.words)
    warnings: list[str] = []
    try:
        for index in command.c_sources:
            unit = _unit(command, index, folder)
            plain = unit.compile(command.mode)
            planned[index] = str(_planned_object(plan, command.mode, unit, plain, warnings))
    except BuildError:
        return CompileResult(run_command(words))
    for index in sorted(command.c_sources, reverse=True):
        if any(word in ("-x", "-xc") for word in command.words[:index]):
            planned[index:index] = ["-x", "none"]
    planned += _library_flags(plan, command)
    if first.returncode == 0 and run_command(planned, quiet=True) == 0:
        sys.stderr.buffer.write(first.stderr)
        return CompileResult(0, tuple(warnings))
    return CompileResult(run_command(planned), tuple(warnings))


def _found(words: Sequence[str]) -> Sequence[str]:
    if shutil.which(words[0]) is None:
        raise ToolError(f"cannot run {words[0]}: No such file or directory")
    return words


def _planned_object(
    plan: Plan, own: Mode, unit: TranslationUnit, plain: Path, warnings: list[str]
) -> Path:
    """`plain` was compiled in the command's `own` mode, which holds wherever the plan can't."""
    if not is_arm_object(plain):
        raise InputError(f"{unit.source} was not compiled for ARM; name arm-none-eabi-gcc")
    listed = plan.name_of(unit.source) or ""
    if listed in plan.unused_files:
        return plain
    symbols = function_symbols(plain)
    unit.note_emitted(own, {symbol.name for symbol in symbols})
    actual = {source_name(symbol.name): Mode.of(symbol.thumb) for symbol in symbols}
    file = plan.files.get(listed) or FilePlan(mode=own, functions={})
    defined = unit.definitions(own) if file.functions else {}
    names = sorted(file.functions.keys() & (defined.keys() | actual.keys()))
    modes = {name: actual[name] for name in actual if name in defined}
    modes |= {name: file.functions[name].mode for name in names}
    sections = {name: to for name, to in plan.sections_in(file).items() if name in names}

    result, overruled = plain, {}
    if sections or any(mode != actual.get(name, own) for name, mode in modes.items()):
        alike = sources.preprocesses_alike(unit)
        pins = sources.find_restrictions(unit, own, sorted(modes), same_text=alike)
        for name, why in pins.items():
            would_switch = modes.pop(name) != actual.get(name, own)
            would_move = why.fixes_region and sections.pop(name, None) is not None
            if would_switch or would_move:
                overruled[name] = why
        try:
            result = unit.compile(file.mode if alike and not pins else own, modes, sections)
        except BuildError:
            refused = sources.refused_by_gcc(unit, own, [n for n in modes if modes[n] != own])
            overruled |= refused
            modes = {name: mode for name, mode in modes.items() if name not in refused}
            result = unit.compile(own, modes, sections)

    if faults := list(_staleness(file, actual, names, overruled, own)):
        warnings.append(f"the plan is stale for {unit.source}: {'; '.join(faults)}")
    return result


def _staleness(
    file: FilePlan,
    actual: Mapping[str, Mode],
    present: Sequence[str],
    overruled: Mapping[str, sources.Restriction],
    own: Mode,
) -> Iterator[str]:
    if new := sorted(actual.keys() - file.functions.keys()):
        yield f"not in the plan: {', '.join(new)}"
    if gone := sorted(file.functions.keys() - set(present)):
        yield f"no longer defined: {', '.join(gone)}"
    for name, reason in sorted(overruled.items()):
        yield f"{name} {reason}, so stays {actual.get(name, own).label}"
