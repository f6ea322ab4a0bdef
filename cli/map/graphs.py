"""Each context's graph, schedule and placement, for Graphviz and as JSON (docs/images.md)."""

import json
from collections.abc import Sequence
from dataclasses import asdict

from systemorph.cli.html.dataflow import describe
from systemorph.rtl.dna_fabric.geometry import Geometry
from systemorph.sw.optimiser.records import ContextRecord
from systemorph.sw.toolchain.cxx_names import short_name

VERSION = 1
_FIGURES = ("head", "function", "unrolled", "interval", "lower_bound", "limited_by", "latency")


def contexts_json(contexts: Sequence[ContextRecord], geometry: Geometry) -> str:
    described = [
        {name: getattr(each, name) for name in _FIGURES}
        | {"code": each.code, "tasks": [task._asdict() for task in each.tasks]}
        for each in contexts
    ]
    return (
        json.dumps({"version": VERSION, "geometry": asdict(geometry), "contexts": described}) + "\n"
    )


def context_dot(context: ContextRecord) -> str:
    """A node for each task. A dashed edge carries a value to the next iteration."""
    timing = f"interval {context.interval}" if context.interval else "once"
    function = short_name(context.function or "?")
    title = f"{context.head:#x} in {function}: {timing}, latency {context.latency}"
    lines = [f"label={_quoted(title)}", "node [shape=box]"]
    for number, task in enumerate(context.tasks):
        label = f"{describe(task)}\n{task.unit}, clock {task.clock}"
        lines.append(f"t{number} [label={_quoted(label)}]")
        lines += [f"t{source} -> t{number}" for source in task.sources]
        lines += [f"t{source} -> t{number} [style=dashed]" for source in task.carried]
    return "".join(["digraph context {\n", *(f"  {line};\n" for line in lines), "}\n"])


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
