"""A context's data flow for Graphviz."""

import json

from systemorph.cli.html.dataflow import describe
from systemorph.sw.optimiser.records import ContextRecord


def context_dot(context: ContextRecord) -> str:
    """A node for each task. A dashed edge carries a value to the next iteration."""
    timing = f"interval {context.interval}" if context.interval else "once"
    title = f"{context.head:#x} in {context.function or '?'}: {timing}, latency {context.latency}"
    lines = [f"label={_quoted(title)}", "node [shape=box]"]
    for number, task in enumerate(context.tasks):
        label = f"{describe(task)}\n{task.unit}, clock {task.clock}"
        lines.append(f"t{number} [label={_quoted(label)}]")
        lines += [f"t{source} -> t{number}" for source in task.sources]
        lines += [f"t{source} -> t{number} [style=dashed]" for source in task.carried]
    return "".join(["digraph context {\n", *(f"  {line};\n" for line in lines), "}\n"])


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
