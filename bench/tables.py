"""Markdown tables, printed a row at a time as the benchmarks go."""

from systemorph.cli.bench.suite import markdown_row, markdown_table


def heading(*titles: str) -> None:
    print("\n" + markdown_table(titles, []), end="")


def row(*cells: object) -> None:
    texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
    print(markdown_row(texts), end="", flush=True)
