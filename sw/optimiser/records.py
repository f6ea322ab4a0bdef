"""What an accelerated run leaves for its report."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum

from systemorph.rtl.dna_fabric.registers import Spent
from systemorph.sw.isa.instruction_set import State
from systemorph.sw.isa.location import Location
from systemorph.sw.synthesis.errors import Limit
from systemorph.sw.synthesis.mapping.listing import TaskLine, list_tasks
from systemorph.sw.synthesis.mapping.mapper import Mapping
from systemorph.sw.synthesis.mapping.netlist import ACCESSING, COMPUTING, Role
from systemorph.sw.synthesis.planning.feedback import Activity
from systemorph.sw.toolchain.elf import Program


class Status(StrEnum):
    PATCHED = "patched"
    SUPERSEDED = "superseded"  # by a later region with the same loop in it
    REMOVED = "removed"
    REJECTED = "rejected"
    SKIPPED = "skipped"  # hot, but never synthesised to the end


class Reason(Enum):
    """A status, and the sentence for people, in which `{}` stands for a record's `detail`."""

    RUNNING = Status.PATCHED, "runs on the array"
    SUPERSEDED = Status.SUPERSEDED, "by the region at {:#x}"
    OVERWRITTEN = Status.REMOVED, "the guest wrote to its code or to a constant in it"
    EVICTED = Status.REMOVED, "a newer region needed its contexts"
    TABLES_EVICTED = Status.REMOVED, "it was idle, and a newer region needed its tables' room"
    SLOWER = Status.REMOVED, "it was slower than the DAP"
    WASTEFUL = Status.REMOVED, "it was slower than the DAP: {}"
    WORSE = Status.REMOVED, "it saved less than the region that it had superseded"
    UPKEEP = Status.REMOVED, "checking it and filling its tables again cost more than it saved"
    CHANGED = Status.REMOVED, "its code or constants were not those that the image was made from"
    UNPAID = Status.REJECTED, "it did not repay its loading in a trial of the image"
    NO_CONTEXTS = Status.REJECTED, "regions that saved more took all of the image's contexts"
    UNMAPPABLE = Status.REJECTED, "{}"
    NO_BETTER = Status.REJECTED, "remapping found nothing better than its present patch"
    COVERED = Status.SKIPPED, "it is part of the region at {:#x}"
    NO_TURN = Status.SKIPPED, "it stopped, or took too little time, before its turn came"
    UNFINISHED = Status.SKIPPED, "the program ended during its synthesis"

    def __init__(self, status: Status, sentence: str) -> None:
        self.status = status
        self.sentence = sentence


@dataclass(kw_only=True)
class ContextRecord:
    """One configuration of the array. The intervals are None unless it loops."""

    head: int
    instructions: int
    unrolled: int
    interval: int | None
    lower_bound: int | None
    limited_by: Limit | None
    latency: int
    elements: dict[str, int]
    code: list[Location]
    tasks: list[TaskLine] = field(repr=False)
    slots: list[tuple[str, int, int]] = field(repr=False)  # unit, clock, and location or 0
    branches: list[int] = field(repr=False)  # each probe's location, or 0
    function: str | None = None  # at its head
    number: int | None = None  # that the sequencer knew it by
    cycles: int = 0  # from the fabric's counters
    iterations: int = 0
    spent: Counter[Spent] = field(default_factory=Counter)

    def in_program(self, program: Program) -> "ContextRecord":
        function = program.function_at(self.head)
        return replace(self, function=function.name if function else None, spent=Counter())

    @classmethod
    def of(cls, mapping: Mapping) -> "ContextRecord":
        loops, census = mapping.flow.carried is not None, mapping.census
        roles = (
            Role.ALU,
            Role.PRODUCT,
            Role.LOOKUP,
            Role.DELAY,
            Role.BRIDGE,
            Role.LOAD,
            Role.STORE,
        )
        tasks = list_tasks(mapping)
        working = (task for task in tasks if task.role in (*COMPUTING, *ACCESSING))
        return cls(
            head=mapping.body.head.address,
            instructions=len(mapping.body.steps) // mapping.body.copies,
            unrolled=mapping.body.copies,
            interval=mapping.interval if loops else None,
            lower_bound=mapping.lower_bound if loops else None,
            limited_by=mapping.limit if loops else None,
            latency=mapping.commit + 1,
            elements={role.name.lower(): census[role] for role in roles if census[role]},
            code=list(dict.fromkeys(mapping.body.code)),
            tasks=tasks,
            slots=[(task.unit, task.clock, task.origin or 0) for task in working],
            branches=[probe.location or 0 for probe in mapping.flow.probes],
        )


@dataclass(kw_only=True)
class RegionRecord:
    location: Location  # of its head
    state: State
    function: str | None
    reason: Reason
    detail: int | str | None = None
    hot_path: list[Location]  # the start of each block
    found_at: int  # guest cycles
    patched_at: int | None = None
    ended_at: int | None = None  # when its patch was taken out
    contexts: list[ContextRecord] = field(default_factory=list)
    entries: int = 0
    replays: int = 0  # entries that ended in a failed iteration
    instructions: int = 0
    cycles: int = 0  # on the array, and in its trap and stub
    configuration_cycles: int = 0
    activities: dict[int, Activity] = field(default_factory=dict, repr=False)  # in an image's run
    cycles_saved: int = 0  # the most that its synthesis could cost and still pay
    fill_clocks: int = 0  # loading its tables, or its contexts into pools
    late_clocks: int = 0  # after its runs, while a cache finished a miss

    @property
    def spent(self) -> Counter[Spent]:
        """Its clocks on the array, by cause."""
        outside = {
            Spent.CONFIGURATION: self.fill_clocks,
            Spent.MEMORY_STALL_STORE: self.late_clocks,
        }
        return sum((context.spent for context in self.contexts), Counter(outside))

    @property
    def head(self) -> int:
        return self.location.address

    @property
    def status(self) -> Status:
        return self.reason.status

    @property
    def explanation(self) -> str:
        return self.reason.sentence.format(self.detail)


@dataclass
class Ledger:
    """Where the cycles went that the DAP did not spend on the guest's own instructions."""

    dna_cycles: int = 0
    overhead_cycles: int = 0
    configuration_cycles: int = 0  # part of dna_cycles
    image_cycles: int = 0  # part of overhead_cycles: loading an image at reset
    dna_instructions: int = 0
