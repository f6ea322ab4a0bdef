"""Running one GCC command with a mode for each function, as far as the functions allow.

The command is the user's own with our plugin added, so every file and message is GCC's. As a rule
it runs once. It runs again for a source that tests the mode, or whose orders it cannot follow.
"""

import os
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from systemorph.sw.errors import ToolError
from systemorph.sw.processes.child import Child, Group
from systemorph.sw.selector.building.restrictions import PinCause, Restriction, find_restrictions
from systemorph.sw.toolchain.command_line import CommandLine
from systemorph.sw.toolchain.mode import Mode
from systemorph.sw.toolchain.plugin import (
    Orders,
    Report,
    plugin_flags,
    take_reports,
    write_orders,
)

_Function = tuple[str, str]  # a source, and a name


class Compiled(NamedTuple):
    """One source, as it came out."""

    orders: Orders
    """Those that were followed in the end."""
    report: Report
    restrictions: Mapping[str, Restriction]
    takes_either_flag: bool
    """Whether -marm and -mthumb give the same program, as far as is known."""

    def satisfies(self, orders: Orders) -> bool:
        """Whether compiling again under the orders would give the same code."""
        report, unlisted = self.report, orders.unlisted or self.report.own
        return (
            (orders.flag or report.own) == report.flag
            and orders.sections == self.orders.sections
            and (orders.isolates == self.orders.isolates or not self._has_functions_to_isolate)
            and all(
                orders.modes.get(name, unlisted) == mode or name in report.attributes
                for name, mode in report.modes.items()
            )
        )

    @property
    def _has_functions_to_isolate(self) -> bool:
        return self.report.has_lto and bool(self.restrictions)


class Outcome(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes
    files: Mapping[str, Compiled]
    """By real path, the sources that had orders."""


class Compilation:
    """`orders_for` takes a source's real path. The plugin's files go into `scratch`.

    `own` is the user's mode, if the command has come to name another. An `attended` command has
    our input and our terminal.
    """

    def __init__(
        self,
        command: CommandLine,
        orders_for: Callable[[str], Orders | None],
        scratch: Path,
        *,
        mixed: bool = False,
        own: Mode | None = None,
        attended: bool = True,
    ) -> None:
        self._command, self._orders_for, self._scratch = command, orders_for, scratch
        self._own, self._attended = own, attended
        self._words = [
            *command.driver,
            *plugin_flags(command, scratch, mixed=mixed),
            *command.arguments,
        ]
        found = {source: orders_for(source) for source in command.input_files()}
        self._orders = {source: orders for source, orders in found.items() if orders}
        self._refused: dict[_Function, Restriction] = {}
        self._own_flag_only: set[str] = set()
        if "-Winvalid-pch" in command.compiler_words:  # a precompiled header suits one flag
            for source in self._orders:
                self._keep_own_flag(source)
        if attended and command.reads_standard_input:  # it may be needed more than once
            (scratch / "stdin").write_bytes(sys.stdin.buffer.read())

    def run(self) -> Outcome:
        while True:
            given = dict(self._orders)
            outcome, reports = self._attempt(given)
            for source, report in reports.items():
                self._heed(source, report)
            if outcome.status and self._orders == given:
                self._blame(reports, outcome.stderr)
            if self._orders == given:
                break
        if self._command.compiler_words and not reports and outcome.status == 0:
            raise ToolError(f"{self._words[0]} did not pass our plugin on to the compiler")
        files = {s: self._compiled(s, report) for s, report in reports.items() if s in given}
        return outcome._replace(files=files)

    def _compiled(self, source: str, report: Report) -> Compiled:
        refused = {name: why for (path, name), why in self._refused.items() if path == source}
        either = source not in self._own_flag_only and not report.has_top_level_assembly
        return Compiled(self._orders[source], report, refused | find_restrictions(report), either)

    def _heed(self, source: str, report: Report) -> None:
        """Corrects the orders by what the plugin has seen."""
        if source not in self._orders:
            # A preprocessed file goes by the name of its source.
            if Path(source).is_file() and (orders := self._orders_for(source)):
                self._orders[source] = orders
        elif report.flag != report.own and (report.stopped or report.has_top_level_assembly):
            self._keep_own_flag(source)
        elif report.stopped:
            dependent = self._macro_dependent(source, report)
            self._keep_own_flag(source)
            self._amend(source, checks_macros=False, dependent=dependent)
        else:
            for name in find_restrictions(report).keys() - report.attributes.keys():
                if report.modes[name] != report.own:
                    self._amend(source, modes={**self._orders[source].modes, name: report.own})

    def _amend(self, source: str, **changes: object) -> None:
        self._orders[source] = self._orders[source]._replace(**changes)  # type: ignore[arg-type]

    def _keep_own_flag(self, source: str) -> None:
        self._own_flag_only.add(source)
        self._amend(source, flag=None)

    def _macro_dependent(self, source: str, report: Report) -> set[str]:
        """The functions that change when only the preprocessor is told of the other mode."""
        ours, theirs = map(self._command.predefined_macros, (report.own, report.own.other))
        flags = [f"-U{macro.partition('=')[0]}" for macro in sorted(ours - theirs)]
        flags += [f"-D{macro}" for macro in sorted(theirs - ours)]
        orders = dict.fromkeys(self._orders, Orders(only_fingerprints=True))
        other = self._attempt(orders, [*flags, "-w"])[1].get(source)
        prints = other.fingerprints if other else {}
        return {name for name, each in report.fingerprints.items() if prints.get(name) != each}

    def _blame(self, reports: Mapping[str, Report], diagnostics: bytes) -> None:
        """After a failure, takes back the orders that may have caused it."""
        reports = {source: each for source, each in reports.items() if source in self._orders}
        if reflagged := [source for source, each in reports.items() if each.flag != each.own]:
            for source in reflagged:
                self._keep_own_flag(source)
            return
        switched = [
            (source, name)
            for source, report in reports.items()
            for name, mode in report.modes.items()
            if mode != report.own and name not in report.attributes
        ]
        if any(report.failed for report in reports.values()):
            failures = {(s, n): diagnostics for s, n in switched if n in reports[s].failed}
        else:
            suspects = [(s, name) for s, name in switched if name in reports[s].assembly]
            failures = self._bisect(suspects, reports, diagnostics)
        for (source, name), text in failures.items():
            detail = f"{reports[source].own.other.label}: {_first_error(text)}"
            self._refused[source, name] = Restriction(PinCause.REFUSED, detail)
        self._orders = self._without(failures, reports)

    def _bisect(
        self, suspects: Sequence[_Function], reports: Mapping[str, Report], diagnostics: bytes
    ) -> dict[_Function, bytes]:
        """Those whose assembly the assembler refuses, each with its diagnostics."""

        def attempt(withheld: Collection[_Function]) -> Outcome:
            return self._attempt(self._without(withheld, reports))[0]

        if not suspects or attempt(suspects).status:
            return {}
        failures = {}
        pending = [(suspects, diagnostics)]
        while pending:
            group, text = pending.pop()
            if len(group) == 1:
                failures[group[0]] = text
                continue
            for half in group[: len(group) // 2], group[len(group) // 2 :]:
                if (outcome := attempt(set(suspects).difference(half))).status:
                    pending.append((half, outcome.stderr))
        return failures

    def _without(
        self, functions: Collection[_Function], reports: Mapping[str, Report]
    ) -> dict[str, Orders]:
        """The orders, but with these functions in their own mode."""
        orders = dict(self._orders)
        for source, name in functions:
            modes = {**orders[source].modes, name: reports[source].own}
            orders[source] = orders[source]._replace(modes=modes)
        return orders

    def _attempt(
        self, orders: Mapping[str, Orders], flags: Sequence[str] = ()
    ) -> tuple[Outcome, dict[str, Report]]:
        write_orders(self._scratch, orders, self._own)
        # GCC colours its messages only for a terminal.
        is_terminal = self._attended and os.isatty(2)
        reader, writer = _terminal() if is_terminal else os.pipe()
        with ExitStack() as files:
            errors = files.enter_context(os.fdopen(reader, "rb", 0))
            output = files.enter_context((self._scratch / "stdout").open("w+b"))
            kept = self._scratch / "stdin"
            stdin = files.enter_context(kept.open("rb")) if kept.exists() else None
            our_writer = files.enter_context(os.fdopen(writer, "wb", 0))
            messages = bytearray()
            with Child(
                [*self._words, *flags],
                Group.OURS if self._attended else Group.SESSION,
                cwd=self._command.folder,
                env=self._command.environment,
                stdin=stdin if self._attended else DEVNULL,
                stdout=output,
                stderr=our_writer,
                close_fds=not self._attended,  # make's job server, for -flto=jobserver
            ) as process:
                our_writer.close()
                with suppress(OSError):  # how a terminal says that it has ended
                    while chunk := errors.read(1 << 16):
                        messages += chunk
                status = process.wait()
            output.seek(0)
            outcome = Outcome(exit_status(status), output.read(), bytes(messages), {})
        return outcome, take_reports(self._scratch)


def exit_status(returncode: int) -> int:
    """As a shell gives it."""
    return returncode if returncode >= 0 else 128 - returncode


def _terminal() -> tuple[int, int]:
    """As wide as ours, and passing on bytes as they are."""
    import termios
    import tty

    reader, writer = os.openpty()
    tty.setraw(writer)
    termios.tcsetwinsize(writer, termios.tcgetwinsize(2))
    return reader, writer


def _first_error(diagnostics: bytes) -> str:
    """Only to explain a pin. It leaves out the file's name, which may be a temporary one."""
    text = re.sub(r"\x1b\[[\d;]*[mK]", "", diagnostics.decode(errors="replace"))
    match = re.search(r"(?:[Ee]rror|unimplemented): (.*)", text)
    return match[1] if match else "GCC fails"
