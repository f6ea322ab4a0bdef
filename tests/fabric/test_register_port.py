"""The array as software sees it: through Wishbone alone."""

from systemorph.rtl.dna_fabric.registers import CAUSES, STATUS_WORD, Cause, Register, Total
from systemorph.rtl.dna_fabric.words import FLAGS_REGISTER, WORD, Action, Unit
from tests.fabric.array import IF_ZERO, TINY, Context, array_of, each_tiny, output

HEAD, TARGET, INSTRUCTIONS, CYCLES = 0x8000, 0x8040, 5, 7
STORED = 8  # the address
COUNT = 3  # the register


def countdown(geometry, action=Action.EXIT):
    """Counts a register down to zero, with its flags, and stores each value."""
    header = {"head": HEAD, "instructions": INSTRUCTIONS, "cycles": CYCLES, "stores": 1}
    context = Context(geometry, 3, 2, **header).count("sma0", COUNT, -1)
    context.write(COUNT, 1, "sma0").write(FLAGS_REGISTER, 1, "sma0", flags=0b1100)
    context.access(Unit.STORE, 1, offset=STORED, value=output("sma0"))
    exit_fields = {"target": TARGET, "instructions": -1, "cycles": -2, "stores": 1}
    return context.probe(0, 1, action, IF_ZERO | output("sma0"), **exit_fields).words()


def playing(geometry, action=Action.EXIT, **options):
    """Runs the function that it decorates as the host of a countdown, which is context 1."""

    def play(host):
        array, contexts = array_of(geometry), [[], countdown(geometry, action)]
        array.play(lambda: host(array), contexts, memory=b"\xff" * 16, **options)

    return play


async def start(array, trips):
    await array.write(COUNT, trips)
    await array.write(Register.RUN, 1)


async def outcome(array):
    """INSTRUCTIONS is first, as it is the last to settle."""
    names = ("INSTRUCTIONS", "REPLACED", "RESUME", "STATUS")
    values = {name.lower(): await array.read(Register[name]) for name in names}
    status = STATUS_WORD.from_bits(values.pop("status"))
    return values | {name: status[name] for name, _ in STATUS_WORD}


def test_each_kind_of_access_takes_its_stated_clocks():
    @playing(TINY)
    async def _(array):
        for register in range(16):
            assert await array.write(register, 0x1234_5670 + register) == 1
        for register in range(15):
            assert await array.transfer(register, we=0) == (0x1234_5670 + register, 1)
        assert await array.transfer(FLAGS_REGISTER, we=0) == (0xF, 1)
        assert await array.write(Register.FORGET, 0) == 1
        for register in (Register.STATUS, Register.TOTALS, Register.LEAVES, Register.RUN, 0x3FFF):
            assert await array.transfer(register, we=0) == (0, 2)

        await array.write(Register.FENCE + 1, 16)  # so that no store keeps it busy
        for visits, pause in enumerate(range(3), start=1):
            await start(array, 1)
            await array.wait()
            for _ in range(pause):
                await array.clock()
            leaves = Register.LEAVES + CAUSES + Cause.ADDRESS
            assert await array.transfer(leaves, we=0) == (visits, 4 - pause)


def test_nothing_happens_without_both_cyc_and_stb():
    @playing(TINY)
    async def _(array):
        bus = array.fabric.bus
        await array.write(COUNT, 1)
        array.set(bus.dat_w, 2)
        for cyc in (0, 1):
            array.set(bus.cyc, cyc)
            array.set(bus.stb, 1 - cyc)
            assert not array.get(bus.ack)
            await array.clock()
        assert await array.read(COUNT) == 1


@each_tiny
def test_the_outcome_of_a_run_is_in_the_registers_once_it_is_not_busy(geometry):
    @playing(geometry)
    async def _(array):
        transfers = len(countdown(geometry)) * WORD.size // geometry.port_bits
        for trips, forget, loading in ((4, 0, transfers + 1), (2, 0, 0), (3, 1, transfers + 1)):
            if forget:
                await array.write(Register.FORGET, 0)
            await start(array, trips)
            clocks = await array.wait()
            assert array.memory.guest[STORED : STORED + 4] == bytes(4)
            assert await outcome(array) == {
                "instructions": trips * INSTRUCTIONS - 1,
                "replaced": trips * CYCLES - 2,
                "resume": TARGET,
                **{"busy": 0, "replay": 0, "flags_written": 0b1100, "written": 1 << COUNT},
            }
            assert await array.read(Register.CLOCKS) == clocks
            assert await array.read(Register.LOADING) == loading
            assert [await array.read(COUNT), await array.read(FLAGS_REGISTER)] == [0, 0b0100]
        assert await array.read(Register.TOTALS + 4 + Total.COMMITS) == 9
        assert await array.read(Register.TOTALS + 4 + Total.REPLACED) == 9 * CYCLES - 3 * 2
        assert await array.read(Register.LEAVES + CAUSES) == 3


@each_tiny
def test_it_is_busy_until_slow_memory_has_taken_every_store(geometry):
    @playing(geometry, seed=3)
    async def _(array):
        for runs in range(1, 21):
            await start(array, 2)
            await array.wait()
            assert sum(request.write for request in array.memory.taken) in range(runs, 2 * runs + 1)
            assert array.memory.guest[STORED] == 0
            array.memory.guest[STORED] = 0xFF
        assert array.memory.refusals > 5


def test_a_failed_iteration_is_to_be_replayed_from_its_head():
    @playing(TINY, Action.FAIL)
    async def _(array):
        await start(array, 1)
        await array.wait()
        idle = dict.fromkeys(("instructions", "replaced", "busy", "flags_written", "written"), 0)
        assert await outcome(array) == idle | {"resume": HEAD, "replay": 1}
        assert (await array.read(COUNT), array.memory.guest) == (1, b"\xff" * 16)


@each_tiny
def test_only_stop_is_taken_while_busy_and_it_ends_only_that_run(geometry):
    @playing(geometry)
    async def _(array):
        await start(array, 1000)
        while not array.get(array.fabric.head):
            await array.clock()
        assert array.get(array.fabric.head) == HEAD
        ignored = {0: 9, COUNT: 1, Register.RUN: 0, Register.FILL: 0, Register.FORGET: 0}
        ignored |= {Register.WINDOW + 1: 0, Register.FENCE + 1: 16, Register.PRIVATE: 0}
        for register, value in ignored.items():
            assert await array.write(register, value) == 1
        assert (await outcome(array))["busy"]
        await array.write(Register.STOP, 0)
        assert await array.wait() <= 4

        trips, stopped = 1000 - await array.read(COUNT), await outcome(array)
        assert stopped["instructions"] == trips * INSTRUCTIONS > 0
        assert (stopped["resume"], stopped["replay"], await array.read(0)) == (HEAD, 0, 0)
        assert await array.read(Register.LEAVES + CAUSES + Cause.INTERRUPT) == 1
        assert not array.get(array.fabric.head)
        for forgotten in (False, True):
            await start(array, 3)
            await array.wait()
            assert await array.read(Register.RESUME) == TARGET
            assert bool(await array.read(Register.LOADING)) == forgotten
            await array.write(Register.FORGET, 0)


def test_the_interrupt_line_ends_a_run_at_its_next_commit():
    @playing(TINY)
    async def _(array):
        array.set(array.fabric.interrupt, 1)
        await start(array, 1000)
        await array.wait()
        assert (await array.read(COUNT), await array.read(Register.RESUME)) == (999, HEAD)
