"""The commit unit, fed in pipelined order, against iterations that run one after another."""

import random
from collections import Counter
from dataclasses import dataclass, field

from systemorph.rtl.dna_fabric.commit import CommitUnit
from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.rtl.dna_fabric.words import (
    FLAGS_REGISTER,
    HEADER,
    PROBE,
    WRITE_BACK,
    Action,
    Condition,
    Mode,
    Unit,
)
from tests.fabric.bench import GEOMETRY, Script, ports, time_fields, timings

IF_ZERO = {"test": {"condition": Condition.EQ, "table": 0b1010}}
ZERO_FLAG = 1 << 2
CONTEXT = 21
VIOLATIONS = ("refused", "misordered", "restart")
LONGEST_RUN = 12


class Context:
    """Random words, whose samples are due from one clock to several iterations before commit."""

    def __init__(self, rng):
        self.interval = rng.randint(1, 3)
        self.commit = rng.randrange(1, GEOMETRY.iterations * self.interval)

        def time():
            return time_fields(rng.randrange(self.commit), self.interval)

        self.header = {
            "interval": self.interval,
            "commit": time_fields(self.commit, self.interval),
            "stores": rng.randrange(64),
            "instructions": rng.randrange(100, 2000),
            "cycles": rng.randrange(100, 2000),
            "head": rng.getrandbits(32),
        }
        self.probes = [
            {
                "time": time(),
                "predicate": IF_ZERO,
                "action": (action := rng.choice(list(Action))),
                "instructions": rng.randint(-30, 30),
                "cycles": rng.randint(-30, 30),
                "stores": rng.randrange(64),
                "target": rng.getrandbits(32),
                "chain": action is Action.EXIT and rng.random() < 0.5,
                "context": rng.randrange(256),
            }
            for _ in range(rng.randint(0, GEOMETRY.probes))
        ]
        self.writes = {
            register: {
                "time": time(),
                "value": {"mode": rng.choice([Mode.WIRE, Mode.WIRE, Mode.CONSTANT])},
                "constant": rng.getrandbits(32),
                "predicate_time": time(),
                "predicate": IF_ZERO,
                "after": rng.randint(0, len(self.probes)),
                "flags": rng.randrange(16),
            }
            for register in {*rng.sample(range(15), 2), rng.choice([0, FLAGS_REGISTER])}
        }

    def words(self):
        return [
            (Unit.HEADER, 0, HEADER, self.header),
            *((Unit.PROBE, number, PROBE, word) for number, word in enumerate(self.probes)),
            *((Unit.WRITE_BACK, r, WRITE_BACK, word) for r, word in self.writes.items()),
        ]

    def stopping_taps(self):
        numbers = [n for n, word in enumerate(self.probes) if word["action"] is not Action.COUNT]
        return [f"probes__{number}__data" for number in numbers]

    def samples(self):
        """When each tap is read, as a clock of its iteration."""
        times = {f"probes__{n}__data": word["time"] for n, word in enumerate(self.probes)}
        for register, word in self.writes.items():
            times[value_tap(register)] = word["time"]
            times[f"enables__{register}__data"] = word["predicate_time"]
        return {tap: time["stage"] * self.interval + time["phase"] for tap, time in times.items()}


def value_tap(register):
    return "flags__data" if register == FLAGS_REGISTER else f"values__{register}__data"


def random_taps(rng, context, chance_of_probe):
    taps = {}
    for tap in context.samples():
        chance = chance_of_probe if tap.startswith("probes") else 0.7
        taps[tap] = ZERO_FLAG * (rng.random() < chance)
    for register in context.writes:
        taps[value_tap(register)] = rng.getrandbits(4 if register == FLAGS_REGISTER else 32)
    return taps


@dataclass
class Guest:
    registers: list = field(default_factory=lambda: [0] * 16)
    written: int = 0
    flags_written: int = 0
    stores: int = 0

    def outputs(self, registers):
        return {f"registers__{number}": self.registers[number] for number in registers} | {
            "written": self.written,
            "flags_written": self.flags_written,
            "committed_stores": self.stores % 4096,
        }

    def retire(self, context, taps, violations, interrupt):
        """Run one iteration in program order, and return its verdict."""
        header = context.header
        length = {name: header[name] for name in ("instructions", "cycles")}
        reached, stop = len(context.probes), None
        for number, probe in enumerate(context.probes):
            if taps[f"probes__{number}__data"]:
                length = {name: count + probe[name] for name, count in length.items()}
                if probe["action"] is not Action.COUNT:
                    reached, stop = number, probe
                    break

        replay = {"commit": 0, "leave": 1, "chain": 0, "resume": header["head"]}
        if "misordered" in violations:
            return replay | {"cause": Cause.ORDER}
        if stop and stop["action"] is Action.FAIL:
            return replay | {"cause": reached, "resume": stop["target"]}
        if "refused" in violations:
            return replay | {"cause": Cause.ADDRESS}

        self.stores += (stop or header)["stores"]
        for register, word in context.writes.items():
            if taps[f"enables__{register}__data"] and word["after"] <= reached:
                constant = word["value"]["mode"] is Mode.CONSTANT
                self._write(
                    register, word, word["constant"] if constant else taps[value_tap(register)]
                )
        done = replay | length | {"commit": 1}
        if stop:
            onward = {"chain": stop["chain"], "context": stop["context"]}
            return done | onward | {"cause": reached, "resume": stop["target"]}
        if "restart" in violations:
            return done | {"cause": Cause.RESTART, "chain": 1, "context": CONTEXT}
        return done | ({"cause": Cause.INTERRUPT} if interrupt else {"leave": 0})

    def _write(self, register, word, value):
        if register == FLAGS_REGISTER:
            self.flags_written |= word["flags"]
            value = value & word["flags"] | self.registers[register] & ~word["flags"]
        else:
            self.written |= 1 << register
        self.registers[register] = value


def run_until_it_leaves(rng, script, guest, context, bank):
    iterations = [random_taps(rng, context, 0.12) for _ in range(LONGEST_RUN + GEOMETRY.iterations)]
    ending = {"ending": 0}
    for time, advance, timing in timings(rng, bank, context.interval, 1000):
        stopped = []
        inputs = timing | {"context": CONTEXT} | random_taps(rng, context, 0.5)
        for tap, due in context.samples().items():
            iteration, offset = divmod(time - due, context.interval)
            if advance and iteration >= 0 and not offset:
                inputs[tap] = iterations[iteration][tap]
                stopped += [iteration] if inputs[tap] and tap in context.stopping_taps() else []

        oldest, offset = divmod(time - context.commit, context.interval)
        violations = [name for name in VIOLATIONS if rng.random() < 0.05]
        own_bit = 1 << oldest % GEOMETRY.iterations
        for name in VIOLATIONS:
            others = rng.getrandbits(GEOMETRY.iterations) & ~own_bit
            inputs[f"violations__{name}"] = others | own_bit * (name in violations)
        inputs["interrupt"] = rng.random() < 0.04 or oldest == LONGEST_RUN - 1

        before, verdict = guest.outputs(context.writes), {"commit": 0, "leave": 0}
        if advance and oldest >= 0 and not offset:
            verdict = guest.retire(context, iterations[oldest], violations, inputs["interrupt"])
        script.clock(inputs, before | ending | ports("verdict", **verdict))
        if stopped and not ending["ending"]:
            ending = {"ending": 1} | ({"last_iteration": stopped[0]} if len(stopped) == 1 else {})
        if verdict["leave"]:
            break
    return verdict


def test_iterations_commit_whole_up_to_an_exit_or_not_at_all():
    rng, script, guest, endings = random.Random(1), Script(), Guest(), Counter()
    for _ in range(100):
        context, bank = Context(rng), rng.randrange(GEOMETRY.banks)
        script.subject = vars(context)
        script.load(bank, context.words())
        number, value = rng.randrange(16), rng.getrandbits(32)
        script.clock(ports("set_register", valid=1, number=number, value=value) | {"begin": 1})
        guest.registers[number] = value % 16 if number == FLAGS_REGISTER else value
        guest.written = guest.flags_written = 0
        script.switch(bank)
        verdict = run_until_it_leaves(rng, script, guest, context, bank)
        script.clock({}, guest.outputs(range(16)))
        is_probe = verdict["cause"] < GEOMETRY.probes
        endings[("fail", "exit")[verdict["commit"]] if is_probe else verdict["cause"]] += 1
    assert min(endings[ending] for ending in (*Cause, "fail", "exit")) >= 5
    script.check(CommitUnit, GEOMETRY)
