"""The instructions of one block, with their conditions and their cycles."""

from collections.abc import Sequence

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.memory import Memory
from systemorph.sim.dap.translation import flags
from systemorph.sim.dap.translation.accesses import AccessChecks
from systemorph.sim.dap.translation.charges import Charges
from systemorph.sim.dap.translation.code import REGISTERS, Path, Value
from systemorph.sim.dap.translation.instructions import InstructionWriter
from systemorph.sw.isa.ir import SP, Cond, Flags, Reg
from systemorph.sw.ranges import Range


class StepWriter:
    """`literals` collects the memory that is folded into the code."""

    def __init__(
        self, memory: Memory, checks: AccessChecks, charges: Charges, track_stack: bool
    ) -> None:
        self.literals: list[Range] = []
        self.charges = charges
        self._memory = memory
        self._checks = checks
        self._track_stack = track_stack

    def write_until_branch(self, path: Path, steps: Sequence[Step]) -> None:
        observed = flags.observed_flags(steps)
        count, start = len(steps) - (steps[-1].kind is not None), 0
        while start < count:
            flags.forget_unobserved(path, observed[start])
            cond, end = steps[start].instruction.cond, start + 1
            if cond is Cond.AL:
                self.execute(path, steps[start], observed[end])
            else:
                while (
                    end < count
                    and steps[end].instruction.cond | 1 == cond | 1
                    and not _sets_flags(steps[end - 1])
                ):
                    end += 1
                self._write_choice(path, steps[start:end], steps[end:], observed[end])
            start = end

    def execute(self, path: Path, step: Step, observed: int) -> Value | None:
        """Returns the operand of the jump, if there is one."""
        if step.price.multiplier:
            self.charges.multiply(path, step)
        writer = InstructionWriter(
            path, step, self._memory, self.literals, self._checks, self.charges
        )
        operand = writer.write(observed)
        if self._track_stack and step.may_push:
            sp = path.reduce(path.read(REGISTERS[SP])).text
            path.emit(
                f"if processor.lowest_sp > {sp} > processor.stack_floor: processor.lowest_sp = {sp}"
            )
        self.charges.fetch(path, step)
        path.retire(step.price.executed)
        return operand

    def skip(self, path: Path, step: Step) -> None:
        self.charges.fetch(path, step)
        path.retire(step.price.skipped)

    def _write_choice(
        self, path: Path, steps: Sequence[Step], later: Sequence[Step], observed: int
    ) -> None:
        """Steps under one condition or its opposite. Only the last may set flags."""
        cond = steps[0].instruction.cond
        if any(
            self.charges.varies(step) or step.price.executed != step.price.skipped for step in steps
        ):
            path.record_events()
        test = flags.condition(path, cond)
        sets_flags = observed and _sets_flags(steps[-1])
        if sets_flags:
            path.write_out_flags()
        for step in steps:
            for uop in step.instruction.uops:
                if type(uop.target) is Reg:
                    path.write_out_readers(REGISTERS[uop.target.number])

        arms = path.fork(), path.fork()
        for arm, holds in zip(arms, (True, False), strict=True):
            for step in steps:
                if (step.instruction.cond is cond) == holds:
                    self.execute(arm, step, observed)
                else:
                    self.skip(arm, step)
        if sets_flags:
            flags.reconcile(arms, later)
        path.join(test, *arms)


def _sets_flags(step: Step) -> bool:
    return any(uop.flags is not Flags.NONE for uop in step.instruction.uops)
