"""The frame of a page, and the parts that all pages are made of."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from systemorph.cli.html.markup import Content, Markup, clip, tag
from systemorph.cli.output import write_file

FORMAT_VERSION = 1

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_MOST_ROWS = 100
_MOST_OUTPUT = 8_000  # characters
_LONGEST_NAME = 120


def write_page(folder: Path, command: str, subject: str, *content: Content) -> None:
    subject = name(subject)
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", name="systemorph-report-version", content=FORMAT_VERSION),
        tag("link", rel="icon", href="data:,"),  # or a browser would ask for one
        tag("title", f"{subject}: systemorph {command}"),
        tag("style", Markup(Path(__file__).with_name("style.css").read_text("utf-8"))),
    )
    header = tag("header", tag("p.muted", f"systemorph {command}"), tag("h1", subject))
    page = tag("html", head, tag("body", header, tag("main", content)), lang="en")
    write_file(folder / "report.html", f"<!DOCTYPE html>\n{page}\n".encode())


def section(title: str, *content: Content) -> Markup:
    return tag("section", tag("h2", title), content)


def note(*content: Content) -> Markup:
    return tag("p.muted", content)


def alert(message: str) -> Markup:
    return tag("p.alert", clip(message, 1000))


def fold(summary: Content, *content: Content, is_open: bool) -> Markup:
    return tag("details", tag("summary", summary), content, open="" if is_open else None)


def tile(label: str, figure: str, remark: str, style: str = "") -> Markup:
    return tag(f"div.tile.{style}", tag("span", label), tag("b", figure), tag("small", remark))


def chip(text: str, style: str = "") -> Markup:
    return tag(f"span.chip.{style}", text)


def key(label: str, style: str) -> Markup:
    return tag("span.key", tag(f"i.{style}"), label)


def meter(part: float, whole: float) -> Markup:
    return tag("span.meter", tag("i", style=f"width:{max(0, part) / (whole or 1):.1%}"))


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]]) -> Markup:
    """A heading that starts with > is that of a column of numbers."""
    styles = [".number" * heading.startswith(">") for heading in headings]
    rows = list(rows)
    head = (tag(f"th{s}", text.lstrip(">")) for s, text in zip(styles, headings, strict=True))
    body = (
        tag("tr", (tag(f"td{s}", cell) for s, cell in zip(styles, row, strict=True)))
        for row in rows[:_MOST_ROWS]
    )
    return tag("div.scroll", tag("table", tag("tr", head), body), more(len(rows) - _MOST_ROWS))


def more(count: int) -> Markup | None:
    return note(f"And {count:,} more in report.json.") if count > 0 else None


def console(title: str, text: str) -> Markup | None:
    if not text:
        return None
    cut = len(text) > _MOST_OUTPUT
    shown = tag("pre", "\n", text[:_MOST_OUTPUT])  # a parser drops the first line break
    return section(title, shown, note("There is more in report.json.") if cut else None)


def name(text: str) -> str:
    return clip(text, _LONGEST_NAME)


def share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "–"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
