"""What `systemorph profile` found, as report.json and as text."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath

from systemorph.cli.html.page import counted
from systemorph.cli.places import SourcePlace
from systemorph.sim.profiler.job import Findings, GuestRun
from systemorph.sw.hotpath.accuracy import Accuracy, is_most_frequent, score
from systemorph.sw.hotpath.exact import MOST_STEPS
from systemorph.sw.hotpath.path import Route, hot_path
from systemorph.sw.hotpath.tables import Edge, Kind
from systemorph.sw.isa.armv4t import ARMV4T, THUMB_STATE
from systemorph.sw.isa.location import Location
from systemorph.sw.toolchain.cxx_names import short_name

TITLES = {"method1": "method 1", "method2": "method 2", "net": "NET", "software": "software"}
_LISTED_LOOPS = 10


@dataclass(frozen=True)
class ProfileResult:
    findings: Findings
    guest: GuestRun | None
    methods: Mapping[str, Mapping[int, Route]]  # each method's path from each head
    is_arm: bool  # whether the tap saw `Location`s; a foreign trace has plain addresses
    places: Mapping[int, SourcePlace] = field(default_factory=dict)
    is_running: bool = False  # read from a system's own block, so with nothing to compare with
    warnings: tuple[str, ...] = ()  # about that reading

    def place(self, location: int) -> SourcePlace:
        return self.places.get(self.address(location), SourcePlace())

    def address(self, location: int) -> int:
        return Location(location).address if self.is_arm else location

    def is_thumb(self, location: int) -> bool:
        return self.is_arm and ARMV4T.state(Location(location)) == THUMB_STATE

    def routes(self, head: int) -> dict[str, Route]:
        """Each method's path from the head, and then the exact profile's."""
        routes = {name: found[head] for name, found in self.methods.items() if head in found}
        if self.findings.exact and (counts := self.findings.exact[head]):
            routes["exact"] = counts.most_common(1)[0][0]
        return routes

    def accuracy(self) -> dict[str, Accuracy]:
        exact = self.findings.exact
        return {name: score(routes, exact) for name, routes in self.methods.items() if exact}


def shape(route: Route) -> str:
    return f"{counted(len(route.blocks), 'block')}, {'closed' if route.closed else 'open'}"


def report_fields(
    profile: ProfileResult, threshold: int, ageing_period: int, parameters: Mapping[str, int]
) -> dict[str, object]:
    findings, guest = profile.findings, profile.guest
    fields: dict[str, object] = {"warnings": profile.warnings} if profile.is_running else {}
    if guest:
        names = ("exit_code", "fault", "cycles", "instructions", "stdout", "warnings")
        fields |= {name: getattr(guest, name) for name in names}
        if guest.software:
            cycles = guest.software.cycles
            fields["software"] = {"cycles": cycles, "slowdown": _slowdown(guest, cycles)}
    return fields | {
        "profiler": {
            **asdict(findings.counters),
            "counted": sum(edge.count for edge in findings.tables.edges),
            "threshold": threshold,
            "ageing_period": ageing_period,
            "parameters": parameters,
        },
        "accuracy": {name: asdict(each) for name, each in profile.accuracy().items()},
        "loops": [_loop_fields(profile, head) for head in findings.walked],
        "edges": [_edge_fields(profile, edge) for edge in findings.tables.edges],
    }


def _loop_fields(profile: ProfileResult, head: int) -> dict[str, object]:
    findings = profile.findings
    counts = findings.exact[head] if findings.exact else None
    return {
        "head": profile.address(head),
        "thumb": profile.is_thumb(head),
        **asdict(profile.place(head)),
        "back_edges": findings.tables.heads[head],
        "closed": findings.walked[head].closed,
        "path": [
            _edge_fields(profile, edge) | asdict(profile.place(edge.block_start))
            for edge in hot_path(findings.tables, head).edges
        ],
        "methods": {
            name: {
                "blocks": [profile.address(block) for block in route.blocks],
                "closed": route.closed,
                "iterations": counts[route] if counts else None,
                "most_frequent": is_most_frequent(route, counts) if counts else None,
            }
            for name, route in profile.routes(head).items()
        },
    }


def _edge_fields(profile: ProfileResult, edge: Edge) -> dict[str, object]:
    return {
        "block_start": profile.address(edge.block_start),
        "source": profile.address(edge.source),
        "target": profile.address(edge.target),
        "thumb": profile.is_thumb(edge.source),
        "kind": edge.kind.name.lower(),
        "count": edge.count,
    }


def _slowdown(guest: GuestRun, cycles: int) -> float:
    return round(1 + cycles / max(guest.cycles, 1), 3)


def summary(profile: ProfileResult) -> str:
    guest, counters = profile.guest, profile.findings.counters
    lines = [
        (f"{guest.cycles:,} cycles, " if guest else "")
        + f"{counters.events:,} branches, {counters.evicted:,} evicted, "
        + f"{counters.dropped:,} dropped"
    ]
    if guest and guest.stopped_at:
        lines.append(f"Stopped by --max-cycles at {guest.stopped_at}")
    if guest and guest.software:
        lines.append(
            f"In software the profiler adds {guest.software.cycles:,} cycles, a slowdown of "
            f"{_slowdown(guest, guest.software.cycles):.1f}×; in hardware it adds none"
        )
    if profile.is_running and counters.evicted:
        lines.append("The evicted include counts that have aged away, so these are recent ones.")
    is_trace = not (guest or profile.is_running)
    if is_trace and all(edge.kind == Kind.BRANCH for edge in profile.findings.tables.edges):
        lines.append("The trace marks no calls or returns, so any that go backward count as loops.")
    if not profile.findings.walked:
        return "\n".join([*lines, "No loop reached the threshold."])
    lines += ["", *_loop_table(profile)]
    return "\n".join(lines if profile.is_running else [*lines, "", *_accuracy_table(profile)])


def _loop_table(profile: ProfileResult) -> list[str]:
    findings = profile.findings
    compared = [*(TITLES[name] for name in profile.methods), "exact"] if findings.exact else []
    rows = [["head", "back edges", "hot path", *compared, "where"]]
    for head, route in list(findings.walked.items())[:_LISTED_LOOPS]:
        shares = []
        if findings.exact:
            counts, routes = findings.exact[head], profile.routes(head)
            taken = {name: _share(counts[each], counts.total()) for name, each in routes.items()}
            shares = [taken.get(name, "-") for name in [*profile.methods, "exact"]]
        place = profile.place(head)
        line = place.file and f"{PurePosixPath(place.file).name}:{place.line}"
        where = [place.function and short_name(place.function), line]
        rows.append(
            [
                f"{profile.address(head):#010x}",
                f"{findings.tables.heads[head]:,}",
                shape(route),
                *shares,
                " ".join(filter(None, [*where, "(Thumb)" * profile.is_thumb(head)])) or "?",
            ]
        )
    lines = _aligned(rows, left={0, 2, len(rows[0]) - 1})
    if len(findings.walked) > _LISTED_LOOPS:
        lines.append(f"and {len(findings.walked) - _LISTED_LOOPS} more in report.json")
    if compared:
        lines.append("Under each method: the share of iterations that really took its path.")
    return lines


def _accuracy_table(profile: ProfileResult) -> list[str]:
    if profile.findings.exact is None:
        return [f"No exact profile to compare with: it passed {MOST_STEPS:,} distinct path steps."]
    rows = [["Of the top ten loops' weight", "found", "right path", "among those with several"]]
    for name, each in profile.accuracy().items():
        found, right = _share(each.found, each.weight), _share(each.right, each.weight)
        rows.append([TITLES[name], found, right, _share(each.several_right, each.several_weight)])
    return _aligned(rows, left={0})


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def _aligned(rows: Sequence[Sequence[str]], left: set[int]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[n]) if n in left else cell.rjust(widths[n])
            for n, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]
