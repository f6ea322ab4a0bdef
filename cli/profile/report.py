"""What `systemorph profile` found, as report.json and as text."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import PurePosixPath

from systemorph.cli.places import Place
from systemorph.sim.profiler.job import Findings, GuestRun, ProfileJob
from systemorph.sw.hotpath.accuracy import Accuracy, is_most_frequent, score
from systemorph.sw.hotpath.exact import MOST_STEPS
from systemorph.sw.hotpath.path import Route, hot_path
from systemorph.sw.hotpath.tables import Edge, Kind

TITLES = {"method1": "method 1", "method2": "method 2", "net": "NET", "software": "software"}
_LISTED_LOOPS = 10


@dataclass(frozen=True, kw_only=True)
class Profile:
    findings: Findings
    guest: GuestRun | None
    methods: Mapping[str, Mapping[int, Route]]  # each method's path from each head
    places: Mapping[int, Place]
    state_bit: int  # 1 if bit 0 of an address is the Thumb state

    def place(self, location: int) -> Place:
        return self.places.get(self.address(location), Place())

    def address(self, location: int) -> int:
        return location & ~self.state_bit

    def accuracy(self) -> dict[str, Accuracy]:
        exact = self.findings.exact
        return {name: score(routes, exact) for name, routes in self.methods.items() if exact}


def report_fields(job: ProfileJob, profile: Profile) -> dict[str, object]:
    findings, guest = profile.findings, profile.guest
    fields: dict[str, object] = {}
    if guest:
        names = ("exit_code", "fault", "cycles", "instructions", "stdout")
        fields |= {name: getattr(guest, name) for name in names}
        if guest.software:
            cycles = guest.software.cycles
            fields["software"] = {"cycles": cycles, "slowdown": _slowdown(guest, cycles)}
    return fields | {
        "profiler": {
            **asdict(findings.counters),
            "counted": sum(edge.count for edge in findings.tables.edges),
            "threshold": job.threshold,
            "ageing_period": job.ageing_period,
            "parameters": asdict(job.config),
        },
        "accuracy": {name: asdict(each) for name, each in profile.accuracy().items()},
        "loops": [_loop_fields(profile, head) for head in findings.walked],
        "edges": [_edge_fields(profile, edge) for edge in findings.tables.edges],
    }


def _loop_fields(profile: Profile, head: int) -> dict[str, object]:
    findings = profile.findings
    counts = findings.exact[head] if findings.exact else None
    routes = {name: found[head] for name, found in profile.methods.items() if head in found}
    if counts:
        routes["exact"] = counts.most_common(1)[0][0]
    return {
        "head": profile.address(head),
        "thumb": bool(head & profile.state_bit),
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
            for name, route in routes.items()
        },
    }


def _edge_fields(profile: Profile, edge: Edge) -> dict[str, object]:
    return {
        "block_start": profile.address(edge.block_start),
        "source": profile.address(edge.source),
        "target": profile.address(edge.target),
        "thumb": bool(edge.source & profile.state_bit),
        "kind": edge.kind.name.lower(),
        "count": edge.count,
    }


def _slowdown(guest: GuestRun, cycles: int) -> float:
    return round(1 + cycles / max(guest.cycles, 1), 3)


def summary(profile: Profile) -> str:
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
    if not guest and all(edge.kind == Kind.BRANCH for edge in profile.findings.tables.edges):
        lines.append("The trace marks no calls or returns, so any that go backward count as loops.")
    if not profile.findings.walked:
        return "\n".join([*lines, "No loop reached the threshold."])
    return "\n".join([*lines, "", *_loop_table(profile), "", *_accuracy_table(profile)])


def _loop_table(profile: Profile) -> list[str]:
    findings = profile.findings
    compared = [*(TITLES[name] for name in profile.methods), "exact"] if findings.exact else []
    rows = [["head", "back edges", "hot path", *compared, "where"]]
    for head, route in list(findings.walked.items())[:_LISTED_LOOPS]:
        shares = []
        if findings.exact:
            counts = findings.exact[head]
            for routes in profile.methods.values():
                shares.append(
                    _share(counts[routes[head]], counts.total()) if head in routes else "-"
                )
            shares.append(_share(max(counts.values()), counts.total()))
        place, blocks = profile.place(head), len(route.blocks)
        where = [place.function, place.file and f"{PurePosixPath(place.file).name}:{place.line}"]
        rows.append(
            [
                f"{profile.address(head):#010x}",
                f"{findings.tables.heads[head]:,}",
                f"{blocks} block{'s' * (blocks != 1)}, {'closed' if route.closed else 'open'}",
                *shares,
                " ".join(filter(None, [*where, "(Thumb)" * (head & profile.state_bit)])) or "?",
            ]
        )
    lines = _aligned(rows, left={0, 2, len(rows[0]) - 1})
    if len(findings.walked) > _LISTED_LOOPS:
        lines.append(f"and {len(findings.walked) - _LISTED_LOOPS} more in report.json")
    if compared:
        lines.append("Under each method: the share of iterations that really took its path.")
    return lines


def _accuracy_table(profile: Profile) -> list[str]:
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
