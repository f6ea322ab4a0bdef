"""Learning from a trial which of a cover's guesses about memory were wrong."""

from collections.abc import Iterable
from dataclasses import replace

from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.sw.synthesis.graph.assumptions import Feedback
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.planning.feedback import Activity, conflict_waits

_NOTABLE = 0.01  # of a context's iterations; a replay costs as much as some tens of careful ones


def review(trial: Iterable[tuple[Mapping, Activity]], feedback: Feedback) -> Feedback:
    """A context that collides first waits for the store that it last met, and then for all."""
    waiting = {wait.load.location for wait in feedback.waits}
    for mapping, activity in trial:
        head, leaves = {mapping.body.head}, activity.leaves
        few = _NOTABLE * activity.commits + 2
        moved = (n for n, probe in enumerate(mapping.flow.probes) if probe.location is None)
        if sum(leaves[number] for number in moved) > few:
            feedback = replace(feedback, no_tables=feedback.no_tables | head)
        if leaves[Cause.ADDRESS] > few:
            feedback = replace(feedback, careful=feedback.careful | head)
        if leaves[Cause.ORDER] + leaves[Cause.RESTART] / 4 > few:
            waits = feedback.waits | conflict_waits(mapping, activity.conflict)
            feedback = replace(feedback, waits=waits)
        if leaves[Cause.ORDER] > few and waiting.intersection(mapping.body.code):
            feedback = replace(feedback, in_order=feedback.in_order | head)
    return feedback
