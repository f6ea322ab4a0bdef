"""A key script: which keys are down in which frames (docs/gba.md)."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from systemorph.sim.gba.cartridge import read_limited
from systemorph.sw.errors import InputError

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 20
KEYS = ("a", "b", "select", "start", "right", "left", "up", "down", "r", "l")
"""In the order of KEYINPUT's bits."""

_SEPARATORS = r"""[\s,;:+|"']+"""
_FRAMES = re.compile(r"([0-9]{1,9})(?: *(?:-|–|\.\.) *([0-9]{1,9}))?(?![\w.–-])(.*)")


@dataclass(frozen=True)
class KeyScript:
    presses: tuple[tuple[range, int], ...] = ()
    """Frames, and the keys that are down in them."""

    @property
    def length(self) -> int:
        return max((frames.stop for frames, _ in self.presses), default=0)

    def keys_in(self, frame: int) -> int:
        down = 0
        for frames, keys in self.presses:
            if frame in frames:
                down |= keys
        return down


def read_keys(path: Path) -> KeyScript:
    content = read_limited(path, MAX_FILE_BYTES, "a key script")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    presses: list[tuple[range, int]] = []
    for number, line in enumerate(text.splitlines(), start=1):
        words = _words(line.partition("#")[0].lower())
        try:
            if words[:1] == ["version"]:
                _check_version(words[1:])
            elif words and (presses or not _is_title(words)):
                presses.append(_parse_press(" ".join(words)))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not presses:
        raise InputError(f"{path} presses no key; write lines such as `20-50 right a`")
    return KeyScript(tuple(presses))


def _words(text: str) -> list[str]:
    return [word for word in re.split(_SEPARATORS, text) if word]


def _is_title(words: list[str]) -> bool:
    """Such as `frame,keys`, but not a press with its words out of order."""
    return not words[0].lstrip("-")[:1].isdigit() and not (words[0] in KEYS and words[-1].isdigit())


def _check_version(words: list[str]) -> None:
    if (version := "".join(words).lstrip("=")) != str(FORMAT_VERSION):
        raise ValueError(f"its version is {version!r}; this systemorph reads {FORMAT_VERSION}")


def _parse_press(line: str) -> tuple[range, int]:
    if not (match := _FRAMES.fullmatch(line)):
        raise ValueError("start with a frame, or with frames such as 20-50")
    first, last, names = int(match[1]), int(match[2] or match[1]), _words(match[3])
    if last < first:
        raise ValueError(f"the frames {first}-{last} run backwards")
    if not names:
        raise ValueError("name the keys that are down; they are up in frames that no line covers")
    for name in names:
        if name not in KEYS:
            raise ValueError(f"{name!r} is not a key; the keys are {', '.join(KEYS)}")
    return range(first, last + 1), sum({1 << KEYS.index(name) for name in names})
