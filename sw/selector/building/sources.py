"""The user's files: which functions each has, and which of them may change mode."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from systemorph.sw.processes.fork import in_background
from systemorph.sw.selector.plan import FilePlan, FunctionPlan, Plan
from systemorph.sw.toolchain.gcc import BuildError, Compiler, Mode
from systemorph.sw.toolchain.objects import function_symbols
from systemorph.sw.toolchain.symbols import Symbol
from systemorph.sw.toolchain.translation_unit import TranslationUnit, source_name

_MODE_ATTRIBUTES = ("target", "interrupt", "isr")
_PLACING_ATTRIBUTES = ("naked", "section")


class PinCause(Enum):
    """Each with the words that plans and warnings have for it."""

    NOT_IN_C = "is not defined in C under this name"
    MACRO = "depends on a macro such as __thumb__"
    ATTRIBUTE = "has the {} attribute"
    ALIAS = "has an alias in a -mthumb file"
    REFUSED = "does not build as {}"
    BY_HAND = "by --pin"


@dataclass(frozen=True)
class Restriction:
    """Why a function keeps its mode."""

    cause: PinCause
    detail: str = ""
    fixes_region: bool = False

    def __str__(self) -> str:
        return self.cause.value.format(self.detail)


@dataclass(frozen=True)
class CFile:
    """A C file, which the user compiles in its `own` mode, and we in `base` if modes differ."""

    unit: TranslationUnit
    own: Mode
    base: Mode
    modes: Mapping[str, Mode]
    """Every function by name, in order, with the mode that it keeps if it is restricted."""
    restrictions: Mapping[str, Restriction]
    builds_in_either_mode: bool = False
    """Whether the other mode's flag gives the same program with every function switched."""

    def flag_for(self, functions: Mapping[str, FunctionPlan]) -> Mode:
        other = self.base.other
        by_flag = self.builds_in_either_mode and {f.mode for f in functions.values()} == {other}
        return other if by_flag else self.base

    def compile(self, file: FilePlan, plan: Plan) -> Path:
        modes = {
            name: file.functions[name].mode for name in self.modes if name not in self.restrictions
        }
        return self.unit.compile(file.mode, modes, plan.sections_in(file))


def analyse_file(source: Path, own: Mode, compiler: Compiler, folder: Path) -> CFile:
    """`own` is the mode of the user's own build, which a pinned function keeps."""
    unit = TranslationUnit(source, compiler, folder)
    symbols: dict[Mode, list[Symbol]] = {}
    errors = []
    with in_background(lambda: unit.compile(own.other)) as other_object:
        for mode in (own, own.other):
            try:
                built = unit.compile(own) if mode == own else other_object()
                symbols[mode] = function_symbols(built)
            except BuildError as error:
                errors.append(error)
    if not symbols:
        raise errors[0]

    same_text = preprocesses_alike(unit)
    base = next(iter(symbols))
    other = base.other
    if not same_text and other in symbols:
        # The other flag may compile other functions altogether.
        del symbols[other]
    modes = {source_name(symbol.name): base for symbol in symbols.get(other, [])}
    modes |= {source_name(each.name): Mode.of(each.thumb) for each in symbols[base]}
    modes = dict(sorted(modes.items()))
    reasons = find_restrictions(unit, base, list(modes), same_text=same_text)

    # Under -mthumb GCC marks every alias as Thumb code, so ARM is the safer base.
    if other in symbols and not reasons:
        return CFile(unit, own, Mode.ARM, modes, {}, builds_in_either_mode=True)
    if base is Mode.THUMB:
        names_at = Counter((symbol.file_offset, symbol.thumb) for symbol in symbols[base])
        for symbol in symbols[base]:
            if names_at[symbol.file_offset, symbol.thumb] > 1:
                reasons.setdefault(source_name(symbol.name), Restriction(PinCause.ALIAS))

    reasons |= refused_by_gcc(unit, base, sorted(modes.keys() - reasons.keys()))
    return CFile(unit, own, base, modes, reasons)


def preprocesses_alike(unit: TranslationUnit) -> bool:
    def tokens(mode: Mode) -> list[bytes]:
        return re.sub(rb"(?m)^# \d+ .*$", b"", unit.preprocessed(mode)).split()

    try:
        return tokens(Mode.ARM) == tokens(Mode.THUMB)
    except BuildError:
        return False


def find_restrictions(
    unit: TranslationUnit, base: Mode, names: Sequence[str], *, same_text: bool
) -> dict[str, Restriction]:
    """Of several reasons, the last one found is reported."""
    defined = unit.definitions(base)
    foreign = Restriction(PinCause.NOT_IN_C, fixes_region=True)
    reasons = {name: foreign for name in names if name not in defined}
    if not same_text:
        try:
            dependent = unit.macro_dependent_functions(base, base.other)
        except BuildError:
            dependent = set(names)
        for name in dependent.intersection(names):
            reasons[name] = Restriction(PinCause.MACRO, fixes_region=name not in defined)
    candidates = [name for name in names if name in defined]
    found = unit.find_attributes(base, candidates, _MODE_ATTRIBUTES + _PLACING_ATTRIBUTES)
    for name, attribute in found.items():
        reasons[name] = Restriction(PinCause.ATTRIBUTE, attribute, attribute in _PLACING_ATTRIBUTES)
    return reasons


def refused_by_gcc(
    unit: TranslationUnit, base: Mode, names: Sequence[str]
) -> dict[str, Restriction]:
    """Those that don't build in the other mode."""
    other = base.other
    refused = _bisect_failures(names, lambda group: unit.compile(base, dict.fromkeys(group, other)))
    return {
        name: Restriction(PinCause.REFUSED, f"{other.label}: {_first_error(diagnostics)}")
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
