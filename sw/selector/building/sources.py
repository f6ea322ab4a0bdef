"""The user's C and C++ files: which functions each has, and which of them may change mode."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from systemorph.sw.selector.building.apply import plan_orders
from systemorph.sw.selector.building.compilation import Compiled
from systemorph.sw.selector.building.restrictions import Restriction
from systemorph.sw.selector.plan import FilePlan, FunctionPlan, Plan
from systemorph.sw.toolchain.link_map import LTO_ORIGIN
from systemorph.sw.toolchain.mode import Mode
from systemorph.sw.toolchain.plugin import Orders

AS_GIVEN = Orders(checks_macros=True)


class FunctionId(NamedTuple):
    """The same in every build. `file` is a source's path, or a library member's name."""

    file: str
    name: str


@dataclass(frozen=True, kw_only=True)
class CFile:
    """A C or C++ file, which the user compiles in its `own` mode."""

    own: Mode
    modes: Mapping[str, Mode]
    """Every function by name, in order, with the mode that it has in the user's build."""
    restrictions: Mapping[str, Restriction]
    symbols: Mapping[str, str]
    """For each symbol, its function."""
    shared: Set[str]
    """The functions that are one with their namesakes in other files."""
    dependent: Set[str]
    takes_either_flag: bool
    has_lto: bool
    varies: bool
    """Whether the user's build compiles it again with other flags, and gets other functions."""

    def flag_for(self, functions: Mapping[str, FunctionPlan]) -> Mode:
        """A file that is wholly in one mode is just what GCC makes of it with that flag."""
        other = self.own.other
        by_flag = self.takes_either_flag and {f.mode for f in functions.values()} == {other}
        return other if by_flag else self.own

    def orders(self, plan: Plan, file: FilePlan) -> Orders:
        return plan_orders(plan, file)._replace(dependent=self.dependent)

    def orders_to_switch_all(self) -> Orders:
        other, kept = self.own.other, {name: self.modes[name] for name in self.restrictions}
        return Orders(
            flag=other if self.takes_either_flag and not kept else None,
            modes=kept,
            unlisted=other,
            dependent=self.dependent,
            isolates=bool(kept),
        )


def describe_file(results: Sequence[Compiled]) -> CFile:
    """From each time that it was compiled. The first was as the user gave it."""
    own = results[0].report.own
    modes: dict[str, Mode] = {}
    symbols: dict[str, str] = {}
    restrictions: dict[str, Restriction] = {}
    for result in reversed(results):
        report = result.report
        modes |= {n: mode if n in report.attributes else own for n, mode in report.modes.items()}
        symbols |= report.symbols
        restrictions |= result.restrictions
    has_lto = any(result.report.has_lto for result in results)
    return CFile(
        own=own,
        modes=dict(sorted(modes.items())),
        restrictions=restrictions,
        symbols=symbols,
        # After -flto, a program no longer says which file each static function came from.
        shared=set(modes) if has_lto else {n for each in results for n in each.report.shared},
        dependent={name for result in results for name in result.orders.dependent},
        takes_either_flag=all(result.takes_either_flag for result in results),
        has_lto=has_lto,
        varies=len({frozenset(r.report.modes) for r in results if r.orders.unlisted is None}) > 1,
    )


class FunctionTable:
    """A function that several files define is one decision, under the first of those files."""

    def __init__(self, files: Mapping[str, CFile]) -> None:
        sharers = defaultdict(list)
        for path in sorted(files):
            for name in files[path].shared:
                sharers[name].append(path)
        self.ids = {
            (path, name): FunctionId(sharers[name][0] if name in file.shared else path, name)
            for path, file in files.items()
            for name in file.modes
        }
        """For each file's copy of each function."""
        restricted = {
            self.ids[path, name]: why
            for path, file in files.items()
            for name, why in file.restrictions.items()
        }
        self.files = {
            path: replace(
                file,
                restrictions={
                    name: why
                    for name in file.modes
                    if (why := restricted.get(self.ids[path, name]))
                },
            )
            for path, file in files.items()
        }
        """With each copy restricted if any is."""
        self.by_symbol = {
            (origin, symbol): self.ids[path, name]
            for path, file in files.items()
            for origin in (path, *[LTO_ORIGIN] * file.has_lto)
            for symbol, name in file.symbols.items()
            if name in file.modes
        }
        """By the origin that a link map gives, and the symbol."""
