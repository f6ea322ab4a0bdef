"""The commit unit, fed in pipelined order, against iterations that run one after another."""

import random
from collections import Counter
from dataclasses import dataclass, field

from systemorph.rtl.dna_fabric.commit import CommitUnit
from systemorph.rtl.dna_fabric.registers import Cause
from systemorph.rtl.dna_fabric.topology import write_port, write_ports
from systemorph.rtl.dna_fabric.words import (
    FLAGS_REGISTER,
    HEADER,
    PROBE,
    WRITE_BACK,
    WRITE_ENABLE,
    Action,
    Condition,
    Mode,
    Unit,
)
from tests.fabric.bench import GEOMETRY, Script, each_kind, ports, time_fields, timings

IF_ZERO = {"test": {"condition": Condition.EQ, "table": 0b1010}}
ZERO_FLAG = 1 << 2
CONTEXT = 21
VIOLATIONS = ("refused", "misordered", "restart")
LONGEST_RUN = 12


class Context:
    """Random words, whose samples are due from one clock to several iterations before commit."""

    def __init__(self, rng, geometry):
        self.geometry = geometry
        self.interval = rng.randint(1, 3)
        self.commit = rng.randrange(1, GEOMETRY.iterations * self.interval)

        def time():
            return time_fields(rng.randrange(self.commit), self.interval)

        self.header = {
            "interval": self.interval,
            "time": time_fields(self.commit, self.interval),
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
        self.writes, self.enables = {}, {}

        def is_free(words, register, time):
            port = write_port(geometry, register)
            others = (word for other, word in words.items() if write_port(geometry, other) == port)
            return all(word["time"]["phase"] != time["phase"] for word in others)

        for register in {*rng.sample(range(15), 5), rng.choice([0, FLAGS_REGISTER])}:
            if not is_free(self.writes, register, sampled := time()):
                continue
            if rng.random() < 0.7 and is_free(self.enables, register, gated := time()):
                self.enables[register] = {"time": gated, "predicate": IF_ZERO}
            self.writes[register] = {
                "time": sampled,
                "value": {"mode": rng.choice([Mode.WIRE, Mode.WIRE, Mode.CONSTANT])},
                "constant": rng.getrandbits(32),
                "conditional": register in self.enables,
                "after": rng.randint(0, len(self.probes)),
                "flags": rng.randrange(16),
            }

    def words(self):
        slots = [
            (unit, write_port(self.geometry, register), layout, word | {"register": register})
            for unit, layout, words in (
                (Unit.WRITE_BACK, WRITE_BACK, self.writes),
                (Unit.WRITE_ENABLE, WRITE_ENABLE, self.enables),
            )
            for register, word in words.items()
        ]
        return [
            (Unit.HEADER, 0, HEADER, self.header),
            *((Unit.PROBE, number, PROBE, word) for number, word in enumerate(self.probes)),
            *sorted(slots, key=lambda slot: (slot[0].value, slot[1], slot[3]["time"]["phase"])),
        ]

    def stops(self, kind, number):
        return kind == "probes" and self.probes[number]["action"] is not Action.COUNT

    def samples(self):
        """When each probe, value and enable is read, as a clock of its iteration."""
        kinds = {"probes": dict(enumerate(self.probes)), "values": self.writes}
        return {
            (kind, number): word["time"]["stage"] * self.interval + word["time"]["phase"]
            for kind, words in (kinds | {"enables": self.enables}).items()
            for number, word in words.items()
        }

    def tap(self, kind, number):
        if (kind, number) == ("values", FLAGS_REGISTER):
            return "flags__wire"
        if kind != "probes":
            number = list(write_ports(self.geometry)).index(write_port(self.geometry, number))
        return f"{kind}__{number}__wire"


def random_samples(rng, context, chance_of_probe):
    def sample(kind, number):
        if kind == "values":
            return rng.getrandbits(4 if number == FLAGS_REGISTER else 32)
        return ZERO_FLAG * (rng.random() < (chance_of_probe if kind == "probes" else 0.7))

    return {key: sample(*key) for key in context.samples()}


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

    def retire(self, context, samples, violations, interrupt):
        """Run one iteration in program order, and return its verdict."""
        header = context.header
        length = {name: header[name] for name in ("instructions", "cycles")}
        reached, stop = len(context.probes), None
        for number, probe in enumerate(context.probes):
            if samples["probes", number]:
                length = {name: count + probe[name] for name, count in length.items()}
                if probe["action"] is not Action.COUNT:
                    reached, stop = number, probe
                    break

        replay = {"commit": 0, "leave": 1, "chain": 0, "resume": header["head"]}
        if "misordered" in violations:
            return replay | {"cause": Cause.ORDER}
        if stop and stop["action"] is Action.FAIL:
            return replay | {"cause": reached}
        if "refused" in violations:
            return replay | {"cause": Cause.ADDRESS}

        self.stores += (stop or header)["stores"]
        for register, word in context.writes.items():
            if samples.get(("enables", register), True) and word["after"] <= reached:
                constant = word["value"]["mode"] is Mode.CONSTANT
                self._write(
                    register, word, word["constant"] if constant else samples["values", register]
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
    iterations = [
        random_samples(rng, context, 0.12) for _ in range(LONGEST_RUN + GEOMETRY.iterations)
    ]
    ending, late, first_stopped = {"ending": 0}, {"tally__valid": 0}, []
    for time, advance, timing in timings(rng, bank, context.interval, 1000):
        stopped = []
        inputs = timing | {"context": CONTEXT}
        inputs |= {
            context.tap(*key): noise for key, noise in random_samples(rng, context, 0.5).items()
        }
        for key, due in context.samples().items():
            iteration, offset = divmod(time - due, context.interval)
            if advance and iteration >= 0 and not offset:
                inputs[context.tap(*key)] = sample = iterations[iteration][key]
                stopped += [iteration] if sample and context.stops(*key) else []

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
        tally = {name: verdict.pop(name) for name in ("instructions", "cycles") if name in verdict}
        resume = verdict.pop("resume", None)
        script.clock(inputs, before | ending | late | ports("verdict", **verdict))
        late = ports("tally", valid=verdict["commit"], **tally)
        if first_stopped:
            known = {"last_iteration": first_stopped[0]} if len(first_stopped) == 1 else {}
            ending = {"ending": 1} | known
        first_stopped = first_stopped or stopped
        if verdict["leave"]:
            break
    script.clock({}, guest.outputs(range(16)) | late | {"resume": resume})
    return verdict


@each_kind
def test_iterations_commit_whole_up_to_an_exit_or_not_at_all(geometry):
    rng, script, guest, endings = random.Random(1), Script(geometry), Guest(), Counter()
    for _ in range(100):
        context, bank = Context(rng, geometry), rng.randrange(GEOMETRY.banks)
        script.subject = vars(context)
        script.load(bank, context.words())
        number, value = rng.randrange(16), rng.getrandbits(32)
        script.clock(ports("set_register", valid=1, number=number, value=value) | {"begin": 1})
        guest.registers[number] = value % 16 if number == FLAGS_REGISTER else value
        guest.written = guest.flags_written = 0
        script.switch(bank)
        verdict = run_until_it_leaves(rng, script, guest, context, bank)
        is_probe = verdict["cause"] < GEOMETRY.probes
        endings[("fail", "exit")[verdict["commit"]] if is_probe else verdict["cause"]] += 1
    assert min(endings[ending] for ending in (*Cause, "fail", "exit")) >= 5
    script.check(CommitUnit, geometry)
