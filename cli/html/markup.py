"""HTML and SVG elements. Whatever did not come from `tag` is text, and is escaped.

Importing a template engine and compiling its templates would take longer than drawing a page.
"""

import html
import re
from collections.abc import Iterable
from typing import TypeAlias

# Controls and the like, which XML forbids, and the surrogates of a name that is not UTF-8.
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_VOID = ("meta", "link")


class Markup(str):
    """Already escaped."""


Content: TypeAlias = "str | Iterable[Content] | None"


def tag(kind: str, /, *content: Content, **attributes: str | float | None) -> Markup:
    """`kind` is a name with classes, as in "td.number". Attributes that are None are left out."""
    name, *classes = kind.split(".")
    opening = f'<{name} class="{_text(" ".join(classes))}"' if any(classes) else f"<{name}"
    for key, value in attributes.items():
        if value is not None:
            text = _text(value) if isinstance(value, str) else f"{value:.1f}".removesuffix(".0")
            opening += f' {key.replace("_", "-")}="{text}"'
    return Markup(f"{opening}>" if name in _VOID else f"{opening}>{_join(content)}</{name}>")


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _text(text: str) -> str:
    return html.escape(_UNWRITABLE.sub("\ufffd", text))


def _join(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else _text(content)
    return "".join(map(_join, content or ()))
