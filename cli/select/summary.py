"""What `select` prints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from systemorph.sw.selector.result import ChosenFunction, Figures, Selection
from systemorph.sw.toolchain.gcc import Mode

_LISTED_FUNCTIONS = 8
_LISTED_NAMES = 5
_WIDEST_COLUMN = 60  # a template's name may fill a line alone


def describe_modes(selection: Selection) -> list[str]:
    """Lines that give the modes chosen, the busiest functions first, then pins and warnings."""
    functions, plan = selection.functions, selection.plan
    arm = sum(function.mode is Mode.ARM for function in functions)
    library = f", {plan.library.label} C library" if plan.library else ""
    lines = [
        f"Modes: {arm} ARM, {len(functions) - arm} Thumb{library}; "
        f"{selection.selected.code_bytes:,} bytes of code in a budget of {selection.budget_bytes:,}"
    ]
    lines += _function_lines(functions)
    if selection.fixed_files:
        lines.append(f"  linked as they are: {_first_few(selection.fixed_files)}")
    for name, use in selection.regions.items():
        members = sum(region == name for region in plan.library_regions.values())
        lines.append(
            f"{name}: {use.code_bytes:,} bytes of code in a budget of {use.budget_bytes:,}"
            + (f", with {members} of the libraries' objects" if members else "")
            + (f"; the stack reached {use.stack_bytes:,} bytes" if use.stack_bytes else "")
        )
    if selection.runs_end_at:
        lines.append(f"The program never exits; runs end at {', '.join(selection.runs_end_at)}")
    return lines + [f"Warning: {warning}" for warning in selection.warnings]


def _function_lines(functions: Sequence[ChosenFunction]) -> Iterator[str]:
    namesakes = Counter(function.name for function in functions)

    def name(f: ChosenFunction) -> str:
        return f"{f.file}:{f.name}" if namesakes[f.name] > 1 else f.name

    ran = [function for function in functions if function.cycles]
    lengths = [len(name(function)) for function in ran[:_LISTED_FUNCTIONS]]
    width = max((length for length in lengths if length <= _WIDEST_COLUMN), default=0)
    for function in ran[:_LISTED_FUNCTIONS]:
        yield (
            f"  {function.mode.label:5}  {name(function):{width}}"
            f"  {function.code_bytes:6,} bytes  {function.cycles:12,} cycles"
            + (f"  in {function.region}" if function.region else "")
        )
    if len(ran) > _LISTED_FUNCTIONS:
        yield f"  and {len(ran) - _LISTED_FUNCTIONS} more in plan.json"
    if idle := [name(function) for function in functions if not function.cycles]:
        yield f"  inlined or never called: {_first_few(idle)}"
    pinned = defaultdict(list)
    for function in functions:
        if function.pinned:
            pinned[function.mode, function.pinned].append(name(function))
    for (mode, reason), names in pinned.items():
        yield f"  pinned to {mode.label} ({reason}): {_first_few(names)}"


def _first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
    return ", ".join(names[:_LISTED_NAMES]) + more


def compared_builds(selection: Selection) -> dict[str, Figures]:
    builds = {
        "selected": selection.selected,
        "greedy": selection.greedy,
        "by file": selection.by_file,
        "as given": selection.as_given,
        "all ARM": selection.all_arm,
        "all Thumb": selection.all_thumb,
    }
    return {name: figures for name, figures in builds.items() if figures}


def describe_builds(selection: Selection) -> list[str]:
    """Lines that set the selected build beside its baselines."""
    return [
        f"{'Build':10}{'code bytes':>12}{'cycles':>15}"
        + f"{'estimated pJ':>19}" * selection.minimises_energy,
        *(
            f"{name:10}{figures.code_bytes:12,}{figures.cycles:15,}"
            + f"{figures.cost:19,}" * selection.minimises_energy
            + ("  over budget" if figures.code_bytes > selection.budget_bytes else "")
            for name, figures in compared_builds(selection).items()
        ),
        f"Optimality gap: {selection.optimality_gap:.2%}",
    ]
