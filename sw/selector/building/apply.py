"""Applying a plan to one command of the user's own build."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from systemorph.sw.errors import ToolError
from systemorph.sw.processes.brief import scratch_folder
from systemorph.sw.processes.child import Group, run
from systemorph.sw.selector.building.compilation import Compilation, Compiled, exit_status
from systemorph.sw.selector.plan import FilePlan, Plan
from systemorph.sw.toolchain.command_line import CommandLine, read_command
from systemorph.sw.toolchain.mode import Mode
from systemorph.sw.toolchain.plugin import Orders


def compile_with_plan(plan: Plan, words: Sequence[str]) -> tuple[int, list[str]]:
    """Gives GCC's exit status, and our warnings."""
    command, own, warnings = read_command(words, Path.cwd()), None, []
    if plan.library and command.links:
        if command.preprocesses_assembly:
            warnings.append(
                f"the plan's {plan.library.label} C library is not applied, since its flag would "
                "also change the assembly sources; assemble those in a command of their own"
            )
        else:
            own = command.mode
            command = command._replace(arguments=[*command.arguments, f"-m{plan.library}"])

    @cache
    def file_plan(source: str) -> FilePlan | None:
        name = plan.name_of(Path(source)) or ""
        # A plan with no file in this language may come from a release that decided only C.
        suffix = Path(source).suffix
        is_covered = suffix == ".c" or any(path.endswith(suffix) for path in plan.files)
        if name in plan.unused_files or not is_covered:
            return None
        return plan.files.get(name, FilePlan(command.mode))

    def orders_for(source: str) -> Orders | None:
        if (file := file_plan(source)) is None:
            return None
        orders = plan_orders(plan, file)
        switches = {file.mode, *orders.modes.values()} != {command.mode}
        return orders._replace(checks_macros=switches or (orders.isolates and command.has_lto))

    mixed = command.links and plan.is_mixed
    status, files = run_with_orders(command, orders_for, mixed=mixed, own=own)
    for source, compiled in files.items() if status == 0 else ():
        if (file := file_plan(source)) and (faults := list(_staleness(file, compiled))):
            warnings.append(f"the plan is stale for {os.path.relpath(source)}: {'; '.join(faults)}")
    return status, warnings


def plan_orders(plan: Plan, file: FilePlan) -> Orders:
    return Orders(
        flag=file.mode,
        modes={name: function.mode for name, function in file.functions.items()},
        sections=plan.sections_in(file),
        isolates=any(function.pinned for function in file.functions.values()),
    )


def run_with_orders(
    command: CommandLine,
    orders_for: Callable[[str], Orders | None],
    *,
    mixed: bool,
    own: Mode | None = None,
) -> tuple[int, Mapping[str, Compiled]]:
    """Prints what GCC prints. Gives its exit status, and the sources by real path."""
    if not command.compiler_words and not (command.links and mixed):
        return _run_as_it_is(command), {}
    with scratch_folder() as scratch:
        compilation = Compilation(command, orders_for, scratch, mixed=mixed, own=own)
        try:
            outcome = compilation.run()
        except BaseException:
            # Or make would take an object that does not follow the plan as up to date.
            for output in filter(Path.is_file, map(Path, command.outputs)):
                output.unlink()
            raise
    for stream, text in (sys.stdout, outcome.stdout), (sys.stderr, outcome.stderr):
        stream.flush()
        stream.buffer.write(text)
        stream.buffer.flush()
    return outcome.status, outcome.files


def _run_as_it_is(command: CommandLine) -> int:
    words = [*command.driver, *command.arguments]
    try:
        return exit_status(run(words, Group.OURS, close_fds=False).returncode)
    except OSError as error:
        raise ToolError(f"cannot run {words[0]}: {error.strerror}") from None


def _staleness(file: FilePlan, compiled: Compiled) -> Iterator[str]:
    report = compiled.report
    if new := sorted(report.modes.keys() - file.functions.keys()):
        yield f"not in the plan: {', '.join(new)}"
    # A pinned function may be one that assembly defines.
    missing = () if file.varies else file.functions.keys() - {*report.defined, *report.modes}
    if gone := sorted(name for name in missing if not file.functions[name].pinned):
        yield f"no longer defined: {', '.join(gone)}"
    for name, reason in sorted(compiled.restrictions.items()):
        planned, mode = file.functions.get(name), report.modes[name]
        if planned and (planned.mode != mode or (planned.region and reason.fixes_region)):
            yield f"{name} {reason}, so stays {mode.label}"
