"""The user's files: which functions each has, and which of them may change mode."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from systemorph.sw.selector.background import in_background
from systemorph.sw.selector.plan import FilePlan, FunctionPlan, Plan
from systemorph.sw.toolchain.gcc import MODE_NAMES, BuildError, Compiler, Mode, other_mode
from systemorph.sw.toolchain.objects import FunctionSymbol, function_symbols
from systemorph.sw.toolchain.translation_unit import TranslationUnit, source_name

# Of a function's attributes the last here is reported, and the last two also fix its place.
_PINNING_ATTRIBUTES = ("target", "interrupt", "isr", "naked", "section")


@dataclass(frozen=True)
class CFile:
    """A C file, which the user compiles in its `own` mode, and we in `base` if modes differ."""

    unit: TranslationUnit
    own: Mode
    base: Mode
    free: tuple[str, ...]
    pins: Mapping[str, FunctionPlan] = field(default_factory=dict)
    immovable: frozenset[str] = frozenset()
    builds_in_either_mode: bool = False
    """Whether the other mode's flag gives the same program with every function switched."""

    @property
    def names(self) -> list[str]:
        return sorted([*self.free, *self.pins])

    def flag_for(self, functions: Mapping[str, FunctionPlan]) -> Mode:
        other = other_mode(self.base)
        by_flag = self.builds_in_either_mode and {f.mode for f in functions.values()} == {other}
        return other if by_flag else self.base

    def compile(self, file: FilePlan, plan: Plan) -> Path:
        modes = {name: file.functions[name].mode for name in self.free}
        return self.unit.compile(file.mode, modes, plan.sections_in(file))


def analyse_file(source: Path, own: Mode, compiler: Compiler, folder: Path) -> CFile:
    """`own` is the mode of the user's own build, which a pinned function keeps."""
    unit = TranslationUnit(source, compiler, folder)
    symbols: dict[Mode, list[FunctionSymbol]] = {}
    errors = []
    with in_background(lambda: unit.compile(other_mode(own))) as other_object:
        for mode in (own, other_mode(own)):
            try:
                built = unit.compile(own) if mode == own else other_object()
                symbols[mode] = function_symbols(built)
            except BuildError as error:
                errors.append(error)
    if not symbols:
        raise errors[0]

    same_text = preprocesses_alike(unit)
    base = next(iter(symbols))
    other = other_mode(base)
    if not same_text and other in symbols:
        # The other flag may compile other functions altogether.
        del symbols[other]
    modes: dict[str, Mode] = {source_name(symbol.name): base for symbol in symbols.get(other, [])}
    modes |= {source_name(each.name): "thumb" if each.thumb else "arm" for each in symbols[base]}
    reasons, immovable = find_pins(unit, base, sorted(modes), same_text=same_text)

    # Under -mthumb GCC marks every alias as Thumb code, so ARM is the safer base.
    if other in symbols and not reasons:
        return CFile(unit, own, "arm", tuple(sorted(modes)), builds_in_either_mode=True)
    if base == "thumb":
        names_at = Counter((symbol.section, symbol.offset) for symbol in symbols[base])
        for symbol in symbols[base]:
            if names_at[symbol.section, symbol.offset] > 1:
                reasons.setdefault(source_name(symbol.name), "has an alias in a -mthumb file")

    reasons |= refused_by_gcc(unit, base, sorted(modes.keys() - reasons.keys()))
    pins = {name: FunctionPlan(mode=modes[name], pinned=why) for name, why in reasons.items()}
    return CFile(unit, own, base, tuple(sorted(modes.keys() - pins.keys())), pins, immovable)


def preprocesses_alike(unit: TranslationUnit) -> bool:
    def tokens(mode: Mode) -> list[bytes]:
        return re.sub(rb"(?m)^# \d+ .*$", b"", unit.preprocessed(mode)).split()

    try:
        return tokens("arm") == tokens("thumb")
    except BuildError:
        return False


def find_pins(
    unit: TranslationUnit, base: Mode, names: Sequence[str], *, same_text: bool
) -> tuple[dict[str, str], frozenset[str]]:
    """Why each function that can't change mode can't, and those that can't move either."""
    defined = unit.definitions(base)
    reasons = {name: "is not defined in C under this name" for name in names if name not in defined}
    immovable = set(reasons)
    if not same_text:
        try:
            dependent = unit.macro_dependent_functions(base, other_mode(base))
        except BuildError:
            dependent = set(names)
        reasons |= dict.fromkeys(dependent & set(names), "depends on a macro such as __thumb__")
    candidates = [name for name in names if name in defined]
    for name, attribute in unit.find_attributes(base, candidates, _PINNING_ATTRIBUTES).items():
        reasons[name] = f"has the {attribute} attribute"
        if attribute in _PINNING_ATTRIBUTES[-2:]:
            immovable.add(name)
    return reasons, frozenset(immovable)


def refused_by_gcc(unit: TranslationUnit, base: Mode, names: Sequence[str]) -> dict[str, str]:
    """Those that don't build in the other mode, each with the reason."""
    other = other_mode(base)
    refused = _bisect_failures(names, lambda group: unit.compile(base, dict.fromkeys(group, other)))
    return {
        name: f"does not build as {MODE_NAMES[other]}: {_first_error(diagnostics)}"
        for name, diagnostics in refused.items()
    }


def _bisect_failures(
    names: Sequence[str], build: Callable[[Sequence[str]], object]
) -> dict[str, str]:
    """Bisects for the names that make `build` fail, and gives GCC's diagnostics for each."""
    accepted: list[str] = []
    failures: dict[str, str] = {}
    pending = [names]
    while pending:
        group = pending.pop()
        try:
            build([*accepted, *group])
            accepted += group
        except BuildError as error:
            if len(group) == 1:
                failures[group[0]] = error.diagnostics
            else:
                pending += [group[len(group) // 2 :], group[: len(group) // 2]]
    return failures


def _first_error(diagnostics: str) -> str:
    """Without its file name, which may be a temporary one."""
    match = re.search(r"(?:[Ee]rror|unimplemented): (.*)", diagnostics)
    return match[1] if match else "GCC fails"
