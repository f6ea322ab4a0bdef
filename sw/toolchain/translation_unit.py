"""One C file, compiled with a mode for each function, without touching the file.

GCC lets a later declaration add `target("thumb")` to a function that is already defined, and
the function's clones inherit it. So we preprocess the file and append such declarations.
"""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from systemorph.sw.toolchain.gcc import BuildError, Compiler, Mode
from systemorph.sw.toolchain.objects import function_symbols

# The flag 3 marks a system header, in which GCC holds back its warnings.
_APPENDIX = b'\n# 1 "<systemorph>" 3\n'
# GCC sets up its cost tables for the first function that it compiles. If that one is Thumb,
# the file's ARM functions come out up to 12% slower. This one goes first, and leaves no symbol.
_ARM_FIRST = """
static void __systemorph_first(void) __asm__(".Lsystemorph_first");
static __attribute__((used, naked, no_reorder, target("arm"))) void __systemorph_first(void) {}
"""
_DEFINITION = re.compile(r"^/\* .*:\d+:[NO]F \*/ (static)?.*?([\w$]+) \((?!\*)", re.MULTILINE)
_FAILED_ASSERTION = re.compile(r'static assertion failed: "(\S+) (\w+)"')
_ASSEMBLY_FUNCTION = re.compile(r"^([\w$.]+):$(.*?)^\t\.size\t\1,", re.MULTILINE | re.DOTALL)
_DEBUG_LINE = re.compile(r"^(\t\.(loc|file|cfi_)|@ \d|\.L[A-Z]+\d+:).*\n", re.MULTILINE)


def source_name(symbol: str) -> str:
    """The C function behind a clone such as `f.constprop.0` or `f.part.1`."""
    return symbol.partition(".")[0]


class TranslationUnit:
    """Keeps its files in `folder`, and runs GCC only once for each thing asked of it."""

    def __init__(self, source: Path, compiler: Compiler, folder: Path) -> None:
        self.source = source
        self._compiler = compiler
        self._folder = folder
        self._definitions: dict[Mode, dict[str, bool]] = {}
        self._emitted: dict[Mode, set[str]] = {}

    def preprocessed(self, mode: Mode) -> bytes:
        output = self._folder / f"{mode}.i"
        if not output.exists():
            self._compiler.run([self.source], output, mode, ["-E"])
        return output.read_bytes()

    def compile(
        self,
        base: Mode,
        modes: Mapping[str, Mode] | None = None,
        sections: Mapping[str, str] | None = None,
    ) -> Path:
        """An object in which `modes` holds, and `base` for the other functions and for macros.

        The functions in `sections` move, with their clones, to the sections that it names.
        """
        switched = {name: mode for name, mode in sorted((modes or {}).items()) if mode != base}
        output = self._object_for(base, switched, bool(sections))
        if not output.exists():
            lines = [self._redeclaration(name, mode, base) for name, mode in switched.items()]
            if switched:
                lines.append(_ARM_FIRST)
            flags = ["-c", "-ffunction-sections"] if sections else ["-c"]
            self._translate(self.preprocessed(base), lines, base, flags, output)
        return self._move(output, sections) if sections else output

    def note_emitted(self, base: Mode, names: Collection[str]) -> None:
        """The symbols of an object that was compiled elsewhere, which saves compiling it here."""
        self._emitted[base] = set(names)

    def definitions(self, base: Mode) -> Mapping[str, bool]:
        """Every function that is defined in C, emitted or not, and whether it is static."""
        if base not in self._definitions:
            listing = self._folder / "definitions.txt"
            self._check_syntax(base, [], ["-aux-info", str(listing)])
            found = _DEFINITION.findall(listing.read_text(errors="replace"))
            self._definitions[base] = {name: bool(static) for static, name in found}
        return self._definitions[base]

    def find_attributes(
        self, base: Mode, names: Sequence[str], attributes: Sequence[str]
    ) -> dict[str, str]:
        """Those of the functions that have one of the attributes, and which it is."""
        assertions = [
            f'_Static_assert(!__builtin_has_attribute({name}, {attribute}), "{name} {attribute}");'
            for name in names
            for attribute in attributes
        ]
        try:
            self._check_syntax(base, assertions, ["-fmax-errors=0", "-Wno-fatal-errors"])
        except BuildError as error:
            return dict(_FAILED_ASSERTION.findall(error.diagnostics))
        return {}

    def macro_dependent_functions(self, base: Mode, other: Mode) -> set[str]:
        """Those whose code changes when only the preprocessor is told of the other mode."""
        ours, theirs = (self._assembly(self.preprocessed(mode), base) for mode in (base, other))
        return {source_name(name) for name, body in ours.items() if theirs.get(name) != body}

    def _object_for(self, *key: object) -> Path:
        return self._folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.o"

    def _move(self, original: Path, sections: Mapping[str, str]) -> Path:
        """GCC ignores a `section` attribute on some functions, and splits others by it."""
        output = self._object_for(original.name, sorted(sections.items()))
        if not output.exists():
            names = {
                symbol.section.name: sections[source_name(symbol.name)]
                for symbol in function_symbols(original)
                if symbol.section and source_name(symbol.name) in sections
            }
            self._compiler.rename_sections(original, output, names)
        return output

    def _redeclaration(self, name: str, mode: Mode, base: Mode) -> str:
        if base not in self._emitted:
            self._emitted[base] = {symbol.name for symbol in function_symbols(self.compile(base))}
        # `extern` would turn a C99 inline definition, of which GCC made only clones, into a
        # second external one.
        is_inline_only = not self.definitions(base)[name] and name not in self._emitted[base]
        storage = "__inline__" if is_inline_only else "extern"
        return f'{storage} __typeof__({name}) {name} __attribute__((target("{mode}")));'

    def _assembly(self, text: bytes, mode: Mode) -> dict[str, str]:
        """Each function's assembly, less what changes with its place in the file."""
        output = self._folder / "unit.s"
        self._translate(text, [], mode, ["-S"], output)
        functions = _ASSEMBLY_FUNCTION.findall(output.read_text(errors="replace"))
        return {
            name: re.sub(r"(\.L[A-Z]*)\d+", r"\1", _DEBUG_LINE.sub("", body))
            for name, body in functions
        }

    def _check_syntax(self, mode: Mode, lines: Sequence[str], flags: Sequence[str]) -> None:
        output = self._folder / "nothing"
        self._translate(self.preprocessed(mode), lines, mode, [*flags, "-fsyntax-only"], output)

    def _translate(
        self, text: bytes, lines: Sequence[str], mode: Mode, flags: Sequence[str], output: Path
    ) -> None:
        unit = self._folder / f"unit-{mode}.i"  # the two modes may be compiled at once
        unit.write_bytes(text + _APPENDIX + "\n".join([*lines, ""]).encode())
        # Expanded macros draw warnings that the source doesn't, which -Werror would make fatal.
        self._compiler.run([unit], output, mode, ["-w", *flags])
