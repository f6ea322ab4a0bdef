"""Bit-pattern tables, written as the manual draws encodings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

Handler = Callable[..., None]


@dataclass(frozen=True, slots=True)
class Pattern:
    text: str
    mask: int
    bits: int
    fields: tuple[tuple[int, int], ...]  # (shift, mask), from the left
    handler: Handler


class Table:
    """In a pattern, 0 and 1 must match, `-` is ignored, and a run of one letter is a field.

    A handler gets the builder and then the fields, from the left. No two patterns may overlap.
    """

    def __init__(self, index_mask: int) -> None:
        """The bits under `index_mask` narrow the search to a few patterns."""
        self.patterns: list[Pattern] = []
        self._index_mask = index_mask
        self._candidates: dict[int, list[Pattern]] = {}

    def add(self, *texts: str) -> Callable[[Handler], Handler]:
        """Register a handler. A field may show fixed bits too, in brackets: `[10oo]`."""

        def register(handler: Handler) -> Handler:
            self.patterns += [_parse(text, handler) for text in texts]
            return handler

        return register

    def build(self, builder: object, encoding: int) -> bool:
        """Run the handler that matches, if there is one."""
        index = encoding & self._index_mask
        if index not in self._candidates:
            self._candidates[index] = [
                pattern
                for pattern in self.patterns
                if not (index ^ pattern.bits) & pattern.mask & self._index_mask
            ]
        for pattern in self._candidates[index]:
            if encoding & pattern.mask == pattern.bits:
                pattern.handler(builder, *[encoding >> at & mask for at, mask in pattern.fields])
                return True
        return False


def _parse(text: str, handler: Handler) -> Pattern:
    mask = bits = 0
    fields = []
    position = sum(len(group) for group, _ in _groups(text))
    for group, is_field in _groups(text):
        position -= len(group)
        mask |= int("".join("1" if bit in "01" else "0" for bit in group), 2) << position
        bits |= int("".join("1" if bit == "1" else "0" for bit in group), 2) << position
        if is_field:
            fields.append((position, (1 << len(group)) - 1))
    return Pattern(text, mask, bits, tuple(fields), handler)


def _groups(text: str) -> Iterator[tuple[str, bool]]:
    for group in text.split():
        yield group.strip("[]"), bool(group.strip("01-"))
