"""Lazy flags. Translated code keeps the operands of the last flag-setting instructions:

    form, left, right   the last add or subtract; or, with form OVERFLOW, V in bit 31 of `left`
    result              the source of N and Z, or None if that is the add or subtract
    carry               true if C is set, or None if it comes from the add or subtract

A condition whose flags were set on the same path becomes a plain comparison.
"""

from collections.abc import Sequence

from systemorph.sim.dap.fetch import Step
from systemorph.sim.dap.semantics import TRUTH_TABLES, C, N, V, Z
from systemorph.sim.dap.translation import arithmetic
from systemorph.sim.dap.translation.code import SIGN, Path, Value, constant
from systemorph.sw.isa.ir import MASK, Cond, Const, Flags, Op

FLAG_VARIABLES = ("form", "left", "right", "result", "carry")
SUBTRACT, ADD, OVERFLOW = range(3)
ALL_FLAGS = N | Z | C | V

_NONE = Value("None", 0, MASK)
_FROM_ARITHMETIC, _EXPLICIT = 0, 1
_COMPARISONS = ("==", "!=", ">=", "<", "", "", "", "", ">", "<=", ">=", "<", ">", "<=")
_CARRY_READERS = (Op.ADC, Op.SBC, Op.RRX)
_SHIFTS = (Op.LSL, Op.LSR, Op.ASR, Op.ROR)

LazyFlags = tuple[int, int, int, int | None, int | None]


def pack_flags(form: int, left: int, right: int, result: int | None, carry: int | None) -> int:
    left &= MASK
    right &= MASK
    if form == SUBTRACT:
        total = left - right
        overflow, carry_out = (left ^ right) & (left ^ total), total >= 0
    else:
        total = left + right
        overflow = (left ^ total) & (right ^ total) if form == ADD else left
        carry_out = total > MASK
    if result is not None:
        total = result
    total &= MASK
    sign_and_zero = N | Z if result == _BOTH else total >> 31 << 3 if total else Z
    return (
        sign_and_zero | (C if (carry_out if carry is None else carry) else 0) | overflow >> 31 & 1
    )


# Only MSR can set N and Z together. No computed result is this far out of range.
_BOTH = 1 << 400
UNPACKED_FLAGS: tuple[LazyFlags, ...] = tuple(
    (OVERFLOW, (flags & V) << 31, 0, (1, 0, SIGN, _BOTH)[flags >> 2], flags & C)
    for flags in range(16)
)


def observed_flags(steps: Sequence[Step]) -> list[int]:
    """The flags that can be seen before each step, and after the last.

    A memory access sees them all, since it may have to be handed back to the interpreter.
    """
    observed = [ALL_FLAGS]
    for step in reversed(steps):
        flags = observed[-1]
        for uop in reversed(step.instruction.uops):
            replaced = uop.flags._value_
            if uop.op in _SHIFTS and not isinstance(uop.sources[1], Const):
                replaced &= ~C  # the amount may be zero
            flags &= ~replaced
            if uop.access or uop.op in _CARRY_READERS:
                flags = ALL_FLAGS
        observed.append(flags if step.instruction.cond is Cond.AL else ALL_FLAGS)
    return observed[::-1]


def replaced_unread(steps: Sequence[Step]) -> Sequence[Step]:
    """The first steps, up to one that replaces every flag. Empty if a flag may be read by then."""
    for count, step in enumerate(steps, 1):
        uops = step.instruction.uops
        if step.instruction.cond is not Cond.AL or any(uop.op in _CARRY_READERS for uop in uops):
            break
        if any(uop.flags is Flags.NZCV for uop in uops):
            return steps[:count]
    return ()


def forget_unobserved(path: Path, observed: int) -> None:
    if observed == ALL_FLAGS:
        return
    for name, flags in zip(FLAG_VARIABLES, (ALL_FLAGS,) * 3 + (N | Z, C), strict=True):
        if not observed & flags:
            path.deferred.pop(name, None)
            path.flag_forms.pop(name, None)


def set_arithmetic(path: Path, form: int, left: Value, right: Value) -> None:
    left, right = path.hold(left), path.hold(right)
    path.conditions.clear()
    path.deferred.update(form=constant(form), left=left, right=right, result=_NONE, carry=_NONE)
    path.flag_forms.update(form=form, result=_FROM_ARITHMETIC, carry=_FROM_ARITHMETIC)


def set_overflow(path: Path, bit_31: Value) -> None:
    """The caller sets the result and the carry too."""
    path.deferred["left"] = path.stable(bit_31)
    path.deferred.update(form=constant(OVERFLOW), right=constant(0))
    path.flag_forms["form"] = OVERFLOW
    path.conditions.clear()


def set_result(path: Path, result: Value) -> None:
    path.deferred["result"] = path.stable(result)
    path.flag_forms["result"] = _EXPLICIT
    path.conditions.clear()


def set_carry(path: Path, truth: Value) -> None:
    """`truth` must not depend on bits above 31 of a variable that is not reduced."""
    path.deferred["carry"] = truth
    path.flag_forms["carry"] = _EXPLICIT
    path.conditions.clear()


def reconcile(arms: Sequence[Path], later: Sequence[Step]) -> None:
    """End the arms of a choice that sets flags.

    If they leave them in different forms, each works out the conditions that the block needs next.
    """
    needed: dict[Cond, None] = {}
    if arms[0].flag_forms != arms[1].flag_forms:
        for step in later:
            uops, cond = step.instruction.uops, step.instruction.cond
            if cond is not Cond.AL:
                needed[Cond(cond & ~1)] = None
            if any(uop.op in _CARRY_READERS for uop in uops):
                needed[Cond.CS] = None
            if cond is Cond.AL and any(uop.flags.value for uop in uops):
                break
    for arm in arms:
        for cond in needed:
            name = f"holds_{cond.name.lower()}"
            if arm.conditions.get(cond) != name:
                arm.emit(f"{name} = {condition(arm, cond)}")
                arm.conditions[cond] = name
        arm.write_out_flags()


def carry_bit(path: Path) -> Value:
    """C as 0 or 1, in a variable."""
    return path.hold(Value(f"(1 if {condition(path, Cond.CS)} else 0)", 0, 1, ("carry",)))


def condition(path: Path, cond: Cond) -> str:
    """An expression that is true if the condition holds."""
    if cond & ~1 in path.conditions:
        return ("not " if cond & 1 else "") + path.conditions[cond & ~1]
    forms = path.flag_forms
    form = forms.get("form")
    is_sum = form in (SUBTRACT, ADD)
    plain_result = is_sum and forms.get("result") == _FROM_ARITHMETIC
    plain_carry = is_sum and forms.get("carry") == _FROM_ARITHMETIC
    comparison = _COMPARISONS[cond]

    if cond in (Cond.EQ, Cond.NE, Cond.MI, Cond.PL):
        if plain_result and form == SUBTRACT and comparison:
            return _compare(path, comparison, signed=False)
        if plain_result or forms.get("result") == _EXPLICIT:
            result = _arithmetic(path) if plain_result else _read(path, "result")
            return _test_result(path, cond, result)
    elif cond in (Cond.CS, Cond.CC):
        if forms.get("carry") == _EXPLICIT:
            return ("not " if cond is Cond.CC else "") + _read(path, "carry").text
        if plain_carry and form == SUBTRACT:
            return _compare(path, comparison, signed=False)
        if plain_carry:
            left, right = (path.reduce(_read(path, name)) for name in ("left", "right"))
            return f"{left.text} + {right.text} {comparison} {1 << 32}"
    elif cond in (Cond.HI, Cond.LS):
        if plain_result and plain_carry:
            if form == SUBTRACT:
                return _compare(path, comparison, signed=False)
            left, right = (path.reduce(_read(path, name)) for name in ("left", "right"))
            return f"{left.text} + {right.text} {comparison} {1 << 32}"
    elif comparison and plain_result:
        if form == SUBTRACT:
            return _compare(path, comparison, signed=True)
        if cond in (Cond.GE, Cond.LT):
            left, right = (path.signed(_read(path, name)) for name in ("left", "right"))
            return f"{left.text} + {right.text} {comparison} 0"

    lazy = ", ".join(
        path.deferred[name].text if name in path.deferred else name for name in FLAG_VARIABLES
    )
    return f"{TRUTH_TABLES[cond]} >> pack_flags({lazy}) & 1"


def _read(path: Path, name: str) -> Value:
    return path.current(path.deferred[name]) if name in path.deferred else path.read(name)


def _test_result(path: Path, cond: Cond, result: Value) -> str:
    if cond in (Cond.EQ, Cond.NE):
        if result.low < -MASK or result.high > MASK:
            result = path.reduce(result)
        return f"{result.text} {_COMPARISONS[cond]} 0"
    if result.is_reduced:
        return f"{result.text} {'>=' if cond is Cond.MI else '<'} {SIGN}"
    return f"{path.signed(result).text} {'<' if cond is Cond.MI else '>='} 0"


def _compare(path: Path, comparison: str, signed: bool) -> str:
    convert = path.signed if signed else path.reduce
    return f"{convert(_read(path, 'left')).text} {comparison} {convert(_read(path, 'right')).text}"


def _arithmetic(path: Path) -> Value:
    left, right = _read(path, "left"), _read(path, "right")
    if path.flag_forms["form"] == SUBTRACT:
        return arithmetic.subtract(left, right)
    return arithmetic.add(left, right)
