"""What `select` prints."""

from systemorph.sw.selector.result import Selection
from systemorph.sw.toolchain.gcc import MODE_NAMES

_LISTED_FUNCTIONS = 12
_LISTED_FILES = 6


def describe_modes(selection: Selection) -> list[str]:
    """Lines that give the modes chosen, the busiest functions first, then pins and warnings."""
    functions, plan = selection.functions, selection.plan
    arm = sum(function.mode == "arm" for function in functions)
    library = f", {MODE_NAMES[plan.library]} C library" if plan.library else ""
    lines = [
        f"Modes: {arm} ARM, {len(functions) - arm} Thumb{library}; "
        f"{selection.selected.code_bytes:,} bytes of code in a budget of {selection.budget_bytes:,}"
    ]
    listed = [f for index, f in enumerate(functions) if index < _LISTED_FUNCTIONS or f.pinned]
    names = [f"{f.file}:{f.name}" if len(plan.files) > 1 else f.name for f in listed]
    width = max(map(len, names), default=0)
    for name, function in zip(names, listed, strict=True):
        lines.append(
            f"  {MODE_NAMES[function.mode]:5}  {name:{width}}  {function.code_bytes:6,} bytes"
            f"  {function.cycles:12,} cycles"
            + (f"  in {function.region}" if function.region else "")
            + (f"  pinned: {function.pinned}" if function.pinned else "")
        )
    if len(listed) < len(functions):
        lines.append(f"  and {len(functions) - len(listed)} more in plan.json")
    if fixed := selection.fixed_files:
        more = f" and {len(fixed) - _LISTED_FILES} more" if len(fixed) > _LISTED_FILES else ""
        lines.append(f"  linked as they are: {', '.join(fixed[:_LISTED_FILES])}{more}")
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


def describe_builds(selection: Selection) -> list[str]:
    """Lines that set the selected build beside its baselines."""
    builds = {
        "selected": selection.selected,
        "greedy": selection.greedy,
        "by file": selection.by_file,
        "as given": selection.as_given,
        "all ARM": selection.all_arm,
        "all Thumb": selection.all_thumb,
    }
    return [
        f"{'Build':10}{'code bytes':>12}{'cycles':>15}",
        *(
            f"{name:10}{figures.code_bytes:12,}{figures.cycles:15,}"
            + ("  over budget" if figures.code_bytes > selection.budget_bytes else "")
            for name, figures in builds.items()
            if figures
        ),
        f"Optimality gap: {selection.optimality_gap:.2%}",
    ]
