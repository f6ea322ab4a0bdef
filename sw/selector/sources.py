"""The user's files: which functions each has, and which of them may change mode."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from systemorph.sw.selector.plan import FilePlan, FunctionPlan
from systemorph.sw.toolchain.gcc import BuildError, Mode, run_gcc
from systemorph.sw.toolchain.objects import FunctionSymbol, function_symbols
from systemorph.sw.toolchain.translation_unit import TranslationUnit, source_name

MODE_NAMES: Mapping[Mode, str] = {"arm": "ARM", "thumb": "Thumb"}
_PINNING_ATTRIBUTES = ("target", "section", "naked", "interrupt", "isr")
_COMPILED_SUFFIXES = (".s", ".S", ".sx", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".i", ".ii")


def other_mode(mode: Mode) -> Mode:
    return "thumb" if mode == "arm" else "arm"


@dataclass(frozen=True)
class CFile:
    """A C file. `base` is the mode in which it is compiled when its functions' modes differ."""

    unit: TranslationUnit
    base: Mode
    free: tuple[str, ...]
    pins: Mapping[str, FunctionPlan] = field(default_factory=dict)
    builds_in_either_mode: bool = False
    """Whether the other mode's flag gives the same program with every function switched."""

    def plan(self, modes: Mapping[str, Mode]) -> FilePlan:
        other = other_mode(self.base)
        by_flag = self.builds_in_either_mode and all(modes[name] == other for name in self.free)
        functions = {name: FunctionPlan(mode=modes[name]) for name in self.free} | dict(self.pins)
        mode = other if by_flag and self.free else self.base
        return FilePlan(mode=mode, functions=dict(sorted(functions.items())))

    def compile(self, plan: FilePlan) -> Path:
        return self.unit.compile(plan.mode, {name: plan.functions[name].mode for name in self.free})


def fixed_object(source: Path, home: Mode, flags: Sequence[str], folder: Path) -> Path:
    """Assembly and C++ are compiled as they are. Anything else goes straight to the linker."""
    if source.suffix not in _COMPILED_SUFFIXES:
        return source
    run_gcc([source], folder / "fixed.o", home, [*flags, "-c"])
    return folder / "fixed.o"


def survey(source: Path, home: Mode, flags: Sequence[str], folder: Path) -> CFile:
    """`home` is the mode of the user's own build, which settles whatever is in doubt."""
    unit = TranslationUnit(source, flags, folder)
    symbols: dict[Mode, list[FunctionSymbol]] = {}
    errors = []
    for mode in (home, other_mode(home)):
        try:
            symbols[mode] = function_symbols(unit.compile(mode))
        except BuildError as error:
            errors.append(error)
    if not symbols:
        raise errors[0]

    same_text = _preprocesses_alike(unit)
    base = next(iter(symbols))
    other = other_mode(base)
    if not same_text and other in symbols:
        # The other flag may compile other functions altogether.
        del symbols[other]
    modes: dict[str, Mode] = {source_name(symbol.name): base for symbol in symbols.get(other, [])}
    modes |= {source_name(each.name): "thumb" if each.thumb else "arm" for each in symbols[base]}
    reasons = _reasons_to_pin(unit, base, sorted(modes), same_text=same_text)

    # Under -mthumb GCC marks every alias as Thumb code, so ARM is the safer base.
    if other in symbols and not reasons:
        return CFile(unit, "arm", tuple(sorted(modes)), builds_in_either_mode=True)
    if base == "thumb":
        names_at = Counter(symbol.place for symbol in symbols[base])
        for symbol in symbols[base]:
            if names_at[symbol.place] > 1:
                reasons.setdefault(source_name(symbol.name), "has an alias in a -mthumb file")

    untried = sorted(modes.keys() - reasons.keys())
    refused = _culprits(untried, lambda names: unit.compile(base, dict.fromkeys(names, other)))
    for name, diagnostics in refused.items():
        reasons[name] = f"does not build as {MODE_NAMES[other]}: {_first_error(diagnostics)}"
    pins = {name: FunctionPlan(mode=modes[name], pinned=why) for name, why in reasons.items()}
    return CFile(unit, base, tuple(sorted(modes.keys() - pins.keys())), pins)


def _preprocesses_alike(unit: TranslationUnit) -> bool:
    def tokens(mode: Mode) -> list[bytes]:
        return re.sub(rb"(?m)^# \d+ .*$", b"", unit.preprocessed(mode)).split()

    try:
        return tokens("arm") == tokens("thumb")
    except BuildError:
        return False


def _reasons_to_pin(
    unit: TranslationUnit, base: Mode, names: Sequence[str], *, same_text: bool
) -> dict[str, str]:
    defined = unit.definitions(base)
    reasons = {name: "is not defined in C under this name" for name in names if name not in defined}
    if not same_text:
        try:
            dependent = unit.macro_dependent_functions(base, other_mode(base))
        except BuildError:
            dependent = set(names)
        reasons |= dict.fromkeys(dependent, "depends on a macro such as __thumb__")
    candidates = [name for name in names if name in defined]
    for name, attribute in unit.find_attributes(base, candidates, _PINNING_ATTRIBUTES).items():
        reasons[name] = f"has the {attribute} attribute"
    return reasons


def _culprits(names: Sequence[str], build: Callable[[Sequence[str]], object]) -> dict[str, str]:
    """Bisects for the names that make `build` fail, and gives GCC's diagnostics for each."""
    accepted: list[str] = []
    culprits: dict[str, str] = {}
    pending = [names]
    while pending:
        group = pending.pop()
        try:
            build([*accepted, *group])
            accepted += group
        except BuildError as error:
            if len(group) == 1:
                culprits[group[0]] = error.diagnostics
            else:
                pending += [group[len(group) // 2 :], group[: len(group) // 2]]
    return culprits


def _first_error(diagnostics: str) -> str:
    """Without its file name, which may be a temporary one."""
    match = re.search(r"(?:[Ee]rror|unimplemented): (.*)", diagnostics)
    return match[1] if match else "GCC fails"
