"""Keeps a change of mode from breaking code that no run reaches.

Older assembly and libraries return or jump in ways that cannot change state. Whatever meets such
code has to be in its state, so it is pinned there.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from systemorph.sw.selector.building.binary import Binary, FunctionId
from systemorph.sw.selector.building.builder import Build, Builder
from systemorph.sw.toolchain.elf import Function, read_elf
from systemorph.sw.toolchain.gcc import Mode
from systemorph.sw.toolchain.interworking import Defect, find_hazards

# A pinned function may end in a tail call, which passes the need on to its callers. Each round
# follows that one step, for two builds; a build that is still unsafe after these is passed over.
_MOST_ROUNDS = 8


class _Need(NamedTuple):
    """`partner` has to be in `mode`, and is not."""

    culprit: FunctionId
    defect: Defect
    partner: FunctionId
    mode: Mode
    certain: bool

    @property
    def reason(self) -> str:
        """Said of the partner."""
        if self.defect is Defect.JUMP:
            verb = "is reached from" if self.certain else "may be reached from"
        else:
            verb = "calls" if self.certain else "may call"
        return f"{verb} {self.culprit.name}, which {self.defect.value}"

    def __str__(self) -> str:
        return f"{self.partner.name} is {self.mode.other.label} and {self.reason}"


class InterworkingCheck:
    """Pins what needs it in `builder`. `library` becomes the user's own if no other is safe."""

    def __init__(self, builder: Builder, library: Mode | None) -> None:
        self._builder, self.library = builder, library
        self._found: dict[Binary, list[_Need]] = {}
        self._library_warning: str | None = None
        own = builder.project.default_mode
        if builder.project.owns_link:
            given = builder.build_uniform(own, library or own)
        else:
            given = builder.build_as_given()
        self._in_own_build = set(self._needs(given))
        self._pin()

    def objection(self, build: Build) -> str | None:
        """What is unsafe in a build, and is not in the user's own."""
        new = (need for need in self._needs(build) if need not in self._in_own_build)
        return next((f"would go wrong where {need}" for need in new), None)

    def warnings(self, build: Build) -> Iterator[str]:
        """Of what the selector could not mend."""
        if self._library_warning:
            yield self._library_warning
        by_hand = {pin.name for pin in self._builder.pins}
        needs = [n for n in self._needs(build) if n.certain or n.partner.name in by_hand]
        for need in {each.culprit: each for each in needs}.values():
            yield f"the program goes wrong if it gets there: {need}"

    def _pin(self) -> None:
        builder = self._builder
        free, own = set(builder.free), builder.project.default_mode
        needed: defaultdict[FunctionId, dict[Mode, _Need]] = defaultdict(dict)
        for _ in range(_MOST_ROUNDS):
            before = self.library, sum(map(len, needed.values()))
            for build in [builder.build_uniform(mode, self.library or mode) for mode in Mode]:
                for need in self._needs(build):
                    is_new = need not in self._in_own_build
                    if need.culprit in free:
                        continue  # its own state is still open
                    if need.partner in free and (is_new or need.certain):
                        needed[need.partner].setdefault(need.mode, need)
                    elif is_new and self.library is None and self._is_library(need.partner):
                        self.library = own
                        self._library_warning = (
                            f"the C library stays {own.label}, because its {need.partner.name} "
                            f"{need.reason}"
                        )
            if before == (self.library, sum(map(len, needed.values()))):
                return
            for function, needs in needed.items():
                # One that needs both states is as wrong in the user's build, and stays as it is.
                need = needs.get(builder.project.c_files[function.file].own) or min(needs.values())
                builder.pin(function, need.mode, need.reason)

    def _is_library(self, function: FunctionId) -> bool:
        project = self._builder.project
        return function.file not in (*project.c_files, *project.fixed_files)

    def _needs(self, build: Build) -> list[_Need]:
        binary = build.binary

        def identity(function: Function) -> FunctionId:
            return binary.ids.get(function.address, FunctionId("", function.name))

        if binary not in self._found:
            self._found[binary] = [
                _Need(identity(culprit), defect, identity(partner), Mode.of(thumb), certain)
                for culprit, defect, partner, thumb, certain in find_hazards(read_elf(binary.elf))
            ]
        return self._found[binary]
