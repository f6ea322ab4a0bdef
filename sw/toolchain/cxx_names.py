"""C++ functions as people name them. Every other symbol is its own name."""

import re
from functools import cache

from systemorph.sw.toolchain.elf import VENEER_SUFFIXES
from systemorph.sw.toolchain.symbols import source_name

_ANONYMOUS = "(anonymous namespace)"
_VENEER = re.compile(rf"__(_Z.+)(?:{'|'.join(VENEER_SUFFIXES)})")


@cache
def demangled(symbol: str) -> str:
    """A clone goes by its original's name."""
    if veneer := _VENEER.fullmatch(symbol):
        return f"{short_name(veneer[1])} (veneer)"
    if not symbol.startswith("_Z"):
        return symbol
    import ctypes  # slow to load, and C never needs it

    library = ctypes.CDLL("libstdc++.so.6")
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.POINTER(ctypes.c_char)
    if not (text := demangle(source_name(symbol).encode(), None, None, None)):
        return symbol
    name = ctypes.string_at(text).decode(errors="replace")
    library.free(text)
    return name


def short_name(symbol: str) -> str:
    """Without its result, parameters and template arguments, which can run to many lines."""
    name = demangled(symbol)
    return _shortenings(name)[-1] if name != symbol and symbol.startswith("_Z") else name


@cache
def answers_to(symbol: str, text: str) -> bool:
    name = demangled(symbol)
    return text == symbol or (name != symbol and text.replace(" ", "") in spellings(name))


def spellings(name: str) -> set[str]:
    """The ways to write a demangled name, without spaces."""
    forms = {name, *(shorter := _shortenings(name))}
    forms.update(form.replace(f"{_ANONYMOUS}::", "") for form in shorter)
    return {form.replace(" ", "") for form in forms}


def _shortenings(name: str) -> list[str]:
    """Without its ABI tags, then each of its result, parameters and template arguments in turn."""
    name = re.sub(r"\[abi:\w+\]", "", name)
    # Blanking out whatever is in brackets leaves the outline, with every place as it was.
    outline = re.sub(r"operator(\(\)|[^\w(\s]+ ?| [^(]+)", lambda m: "_" * len(m[0]), name)
    outline = outline.replace(_ANONYMOUS, "_" * len(_ANONYMOUS))
    depth, blanked = 0, ""
    for letter in outline:
        depth -= letter in ">)}"
        blanked += "_" if depth else letter
        depth += letter in "<({"
    end = blanked.rfind("(") if "(" in blanked else len(name)
    start = blanked.rfind(" ", 0, end) + 1
    pieces = re.compile(r"<_*>|([^<]+)").finditer(blanked, start, end)
    plain = "".join(name[piece.start() : piece.end()] for piece in pieces if piece[1])
    return [name, name[start:], name[start:end], plain.rstrip()]
