"""Reading a GCC command from the user's own build."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from systemorph.sw.errors import InputError
from systemorph.sw.toolchain.gcc import MODE_FLAGS, Compiler, Mode, mode_of

MAX_RESPONSE_FILES = 100

_DRIVER = re.compile(r"(^|-)(gcc|cc|g\+\+|c\+\+)(-[\d.]+)?(\.exe)?$")
_TAKES_VALUE = re.compile(
    r"-([oxIDULlTueBAz]|M[FTQ]|i(nclude|macros|system|quote|dirafter|prefix|withprefix\w*|sysroot)"
    r"|X(linker|assembler|preprocessor)|-?specs|-param|-sysroot|aux-info|wrapper|dump(base|dir))"
)
# These name or make files beside the object, which the user's own command has written already.
_SIDE_OUTPUT = re.compile(r"-(o|x|M|c$|v$|H$|-?save-temps|Wp,-M|aux-info|dump(base|dir))")
_MAKES_NO_OBJECT = re.compile(r"-(E|S|M|MM|###|fsyntax-only|-version|-help.*|-?print-.*)")


@dataclass(frozen=True, kw_only=True)
class CommandLine:
    words: tuple[str, ...]
    """With response files read in."""
    compiler: Compiler
    """The same command without its inputs, outputs and mode."""
    mode: Mode
    c_sources: Mapping[int, Path]
    """By place in `words`. Empty if the command makes no object code."""
    other_inputs: tuple[Path, ...]
    output: Path | None
    links: bool

    def object_of(self, source: Path) -> Path:
        return self.output or Path(f"{source.stem}.o")


def read_command(words: Sequence[str], folder: Path) -> CommandLine:
    """Paths in the result are as the command gives them, from `folder`."""
    # A launcher such as ccache may come first.
    start = next((i for i, word in enumerate(words[:2]) if _DRIVER.search(Path(word).name)), 0) + 1
    words = [*words[:start], *_expand(words[start:], folder)]
    is_c_driver = "++" not in Path(words[start - 1]).name
    flags: list[str] = []
    sources: dict[int, Path] = {}
    others: list[Path] = []
    options: list[str] = []
    output, language = None, "none"
    numbered = iter(list(enumerate(words))[start:])
    for index, word in numbered:
        if not word.startswith("-"):
            if word.endswith(".c") and (language == "c" or (language == "none" and is_c_driver)):
                sources[index] = Path(word)
            else:
                others.append(Path(word))
            continue
        option = [word, next(numbered, (0, ""))[1]] if _TAKES_VALUE.fullmatch(word) else [word]
        options.append(word)
        if word.startswith("-o"):
            output = Path("".join(option)[2:])
        elif word.startswith("-x"):
            language = "".join(option)[2:]
        elif not _SIDE_OUTPUT.match(word) and word not in MODE_FLAGS:
            flags += option
    makes_code = not any(_MAKES_NO_OBJECT.fullmatch(option) for option in options)
    return CommandLine(
        words=tuple(words),
        compiler=Compiler(tuple(words[:start]), tuple(flags), folder),
        mode=mode_of(options),
        c_sources=sources if makes_code else {},
        other_inputs=tuple(others) if makes_code else (),
        output=output,
        links=makes_code and "-c" not in options and bool(sources or others),
    )


def _expand(words: Sequence[str], folder: Path) -> Iterator[str]:
    """Like GCC, takes `@name` as it stands if there is no such file."""
    pending, files = list(reversed(words)), 0
    while pending:
        word = pending.pop()
        if not (word.startswith("@") and (folder / word[1:]).is_file()):
            yield word
            continue
        files += 1
        if files > MAX_RESPONSE_FILES:
            raise InputError(f"the command names more than {MAX_RESPONSE_FILES} response files")
        try:
            text = (folder / word[1:]).read_text(errors="surrogateescape")
            pending += reversed(shlex.split(text))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read the response file {word[1:]}: {error}") from None
