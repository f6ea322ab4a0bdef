"""Programs full of random loops, in ARM and Thumb, with every operation and exits anywhere.

Each loop is called with many trip counts, from 0 up, and logs all its registers and flags.
"""

import itertools
import random

CONDITIONS = ["eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"]
SHIFTS = ["lsl", "lsr", "asr", "ror"]
ARM_OPERATIONS = "add add sub rsb adc sbc rsc and orr eor eor bic mov mvn cmp cmn tst teq"
THUMB_OPERATIONS = "ands eors lsls lsrs asrs adcs sbcs rors tst cmp cmn orrs bics mvns negs movs"
WIDTHS = {"": 4, "h": 2, "b": 1, "sh": 2, "sb": 1}
TRIPS = [40, 40, 40, 40, 40, 40, 0, 1, 2, 3, 4, 5, 7, 8, 9, 16, 33, 40, 21, 1, 0, 40]
EDGES = [0, 1, 2, 31, 32, 33, 255, 256, 0x7FFF, 0x8000, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]


class Loop:
    """`base` points at a buffer, `walker` moves through it, and `index` is scratch."""

    def __init__(self, chance, name):
        self.chance = chance
        self.name = name
        self.labels = itertools.count()
        self.callees = []

    def register(self):
        return self.chance.choice(self.data)

    def label(self):
        return f".L{self.name}_{next(self.labels)}"

    def constant(self):
        return self.chance.choice([self.chance.choice(EDGES), self.chance.getrandbits(32)])

    def block(self, length, depth=0):
        kinds = {self.compute: 10, self.memory: 5, self.multiply: 1.5, self.literal: 0.5}
        if depth < 2:
            kinds |= {self.fork: 1.5, self.leave: 0.6}
        if depth == 0:
            kinds |= {self.call: 0.4, self.inner_loop: 0.3}
        lines = []
        for kind in self.chance.choices(list(kinds), list(kinds.values()), k=length):
            lines += kind(depth)
        return lines

    def literal(self, depth):
        return [f"ldr {self.register()}, ={self.constant() | 0x10100101}"]

    def test(self):
        return self.chance.choice([[], [f"cmp {self.register()}, {self.register()}"]])

    def fork(self, depth):
        other, join = self.label(), self.label()
        arms = [self.block(self.chance.randint(1, 3), depth + 1) for _ in range(2)]
        if self.chance.random() < 0.5:
            arms[1] = []
        else:
            arms[0].append(f"b {join}")
        branch = f"b{self.chance.choice(CONDITIONS)} {other}"
        return [*self.test(), branch, *arms[0], f"{other}:", *arms[1], f"{join}:"]

    def leave(self, depth):
        stay = self.label()
        bits = self.chance.choice([3, 5, 7])
        mix = [f"adds {self.index}, {self.register()}, {self.counter}"]
        last = self.block(self.chance.randint(0, 1), 2)
        test = [f"lsls {self.index}, {self.index}, #{32 - bits}", f"bne {stay}"]
        return [*mix, *test, *last, f"b .L{self.name}_out", f"{stay}:"]

    def call(self, depth):
        name = self.label()
        body = [line for _ in range(2) for line in self.compute(2)]
        saved = self.register()
        self.callees += [f"{name}:", f"push {{{saved}}}", *body, f"pop {{{saved}}}", "bx lr"]
        return [f"bl {name}"]

    def inner_loop(self, depth):
        top = self.label()
        trips = [f"push {{{self.counter}}}", f"movs {self.counter}, #{self.chance.randint(1, 6)}"]
        again = [f"subs {self.counter}, #1", f"bne {top}", f"pop {{{self.counter}}}"]
        return [*trips, f"{top}:", *self.block(2, 2), *again]

    def text(self, length):
        body = self.block(self.chance.randint(1, length))
        top, out = f".L{self.name}_top", f".L{self.name}_out"
        step = [f"adds {self.walker}, #{self.chance.choice([0, 4, 4, 8])}"]
        if self.chance.random() < 0.7:
            reachable = len(body) < 60  # by a Thumb conditional branch
            again = [f"bne {top}"] if reachable else [f"beq {out}", f"b {top}"]
            loop = [f"cmp {self.counter}, #0", f"bne {top}", f"b {out}", f"{top}:", *body, *step]
            loop += [f"subs {self.counter}, #1", *again]
        else:
            loop = [f"{top}:", *self.top_test(out), *step, *body, f"b {top}"]
        return [
            *(self.directive, ".align 2", f".type {self.name}, %function", f"{self.name}:"),
            *("push {lr}", "sub sp, #32", *loop, f"{out}:", "add sp, #32"),
            *(f"pop {{{self.index}}}", f"bx {self.index}", *self.callees, ".ltorg"),
        ]

    def top_test(self, out):
        stay = self.label()
        return [f"subs {self.counter}, #1", f"bpl {stay}", f"b {out}", f"{stay}:"]

    def address(self, size):
        """Set-up lines and an address operand. Some overlap, and a few are unaligned."""
        chance = self.chance
        offset = size * chance.randrange(6)
        if chance.random() < 0.35:
            bits = chance.choice([2, 4, 8])
            scale = 0 if chance.random() < 0.03 else size.bit_length() - 1
            setup = [
                f"lsls {self.index}, {self.register()}, #{32 - bits}",
                f"lsrs {self.index}, {self.index}, #{32 - bits - scale}",
            ]
            return setup, f"[{chance.choice([self.base, self.walker])}, {self.index}]"
        return [], f"[{chance.choice([self.base, self.walker, self.walker])}, #{offset}]"

    def table_load(self):
        target = self.register()
        return [
            f"lsrs {self.index}, {self.register()}, #26",
            f"ldr {target}, =table",
            f"ldr{self.chance.choice(['b', 'sb'])} {target}, [{target}, {self.index}]",
        ]


class ArmLoop(Loop):
    directive = ".arm"
    data = ("r0", "r1", "r2", "r3", "r8", "r9", "r10")
    index, base, walker, counter = "r4", "r5", "r6", "r7"

    def suffix(self, flags=True):
        sets = "s" if flags and self.chance.random() < 0.4 else ""
        return sets + (self.chance.choice(CONDITIONS) if self.chance.random() < 0.25 else "")

    def operand(self):
        chance, register = self.chance, self.register()
        byte, rotation = chance.getrandbits(8), 2 * chance.choice([0, 0, 1, 4, 12])
        kind = chance.choice(SHIFTS)
        return chance.choice(
            [
                register,
                register,
                f"#{(byte << 32 | byte) >> rotation & 0xFFFFFFFF}",
                f"{register}, {kind} #{chance.randint(1, 32 if kind in ('lsr', 'asr') else 31)}",
                f"{register}, {kind} #{chance.choice([8, 16, 24])}",
                chance.choice([f"{register}, {kind} {self.register()}", f"{register}, rrx"]),
            ]
        )

    def compute(self, depth):
        name = self.chance.choice(ARM_OPERATIONS.split())
        if name in ("cmp", "cmn", "tst", "teq"):
            return [f"{name}{self.suffix(flags=False)} {self.register()}, {self.operand()}"]
        first = "" if name in ("mov", "mvn") else f"{self.register()}, "
        return [f"{name}{self.suffix()} {self.register()}, {first}{self.operand()}"]

    def multiply(self, depth):
        name = self.chance.choice(["mul", "mul", "mla", "umull", "smull", "umlal", "smlal"])
        registers = [*self.chance.sample(self.data, 3), self.register()]
        narrow = [
            f"{self.chance.choice(['lsr', 'asr'])} {r}, {r}, #{self.chance.choice([15, 16, 17])}"
            for r in registers[1:3]
            if self.chance.random() < 0.4
        ]
        return [
            *narrow,
            f"{name}{self.suffix()} {', '.join(registers[: 3 if name == 'mul' else 4])}",
        ]

    def memory(self, depth):
        chance, condition = self.chance, self.suffix(flags=False)
        roll = chance.random()
        if roll < 0.1:
            registers = ", ".join(sorted(chance.sample(self.data, 2), key=self.data.index))
            name = chance.choice(["ldmia", "stmia", "ldmib", "stmdb"])
            return [f"{name}{condition} {self.walker}{chance.choice(['', '!'])}, {{{registers}}}"]
        if roll < 0.25:
            name = chance.choice(["ldr", "str"])
            return [f"{name}{condition} {self.register()}, [sp, #{4 * chance.randint(1, 4)}]"]
        if roll < 0.3:
            return self.table_load()
        if roll < 0.33:
            name = chance.choice(["swp", "swpb"])
            return [f"{name}{condition} {self.register()}, {self.register()}, [{self.base}]"]
        name = chance.choice(["ldr", "str"])
        width = chance.choice(list(WIDTHS)[: 5 if name == "ldr" else 3])
        setup, address = self.address(WIDTHS[width])
        if roll < 0.45:
            setup, address = [], chance.choice([f"[{self.walker}], #4", f"[{self.walker}, #-4]!"])
        return [*setup, f"{name}{width}{condition} {self.register()}, {address}"]


class ThumbLoop(Loop):
    directive = ".thumb"
    data = ("r0", "r1", "r2", "r3")
    index, base, walker, counter = "r4", "r5", "r6", "r7"

    def compute(self, depth):
        chance, a, b, c = self.chance, self.register(), self.register(), self.register()
        two = THUMB_OPERATIONS.split()
        high = chance.choice(["r8", "r9", "r10"])
        mixed, byte = chance.choice([f"{a}, {high}", f"{high}, {a}"]), chance.getrandbits(8)
        return [
            chance.choice(
                [
                    f"{chance.choice(two)} {a}, {b}",
                    f"{chance.choice(two)} {a}, {b}",
                    f"{chance.choice(['adds', 'subs'])} {a}, {b}, {chance.choice([c, '#3'])}",
                    f"{chance.choice(['adds', 'subs', 'cmp', 'movs'])} {a}, #{byte}",
                    f"{chance.choice(SHIFTS[:3])}s {a}, {b}, #{chance.choice([1, 5, 16, 24, 31])}",
                    f"{chance.choice(['mov', 'add', 'cmp'])} {mixed}",
                ]
            )
        ]

    def multiply(self, depth):
        a, b = self.chance.sample(self.data, 2)
        return [f"muls {a}, {b}"]

    def memory(self, depth):
        chance = self.chance
        name, roll = chance.choice(["ldr", "str"]), chance.random()
        if roll < 0.1:
            registers = ", ".join(sorted(chance.sample(self.data, 2)))
            return [f"{name[:2]}mia {self.walker}!, {{{registers}}}"]
        if roll < 0.35:
            return [f"{name} {self.register()}, [sp, #{4 * chance.randint(1, 4)}]"]
        if roll < 0.4:
            return self.table_load()
        width = chance.choice(list(WIDTHS)[: 5 if name == "ldr" else 3])
        setup, address = self.address(WIDTHS[width])
        if width.startswith("s") and "#" in address:
            width = width[1:]
        return [*setup, f"{name}{width} {self.register()}, {address}"]


def program(seed, loops, length, calls=TRIPS):
    """Assembly for `tests.guests.build_assembly`. The loops are named loop0, loop1 and so on.

    `calls` has the trip count of each call of a loop.
    """
    chance = random.Random(seed)
    lines = ["ldr r11, =log"]
    for number in range(loops):
        lines += ["adr r12, 1f", "bl exercise", "b 2f", f"1: .word loop{number}", "2:"]
    lines += [
        "exit",
        ".ltorg",
        "exercise: push {lr}",
        "ldr r0, [r12]",
        "push {r0}",
        "ldr r12, =trips",
        "1: ldr r5, =buffer + 4096",
        "add r6, r5, #8",
        "ldmia r12!, {r0-r3, r7-r10}",
        "msr cpsr_f, r0",
        "ldr r4, [sp]",
        "mov lr, pc",
        "bx r4",
        "mrs lr, cpsr",
        "stmia r11!, {r0-r10, lr}",
        "ldr r0, =trips_end",
        "cmp r12, r0",
        "bne 1b",
        "pop {r0, pc}",
        ".ltorg",
    ]
    for number in range(loops):
        lines += chance.choice([ArmLoop, ThumbLoop])(chance, f"loop{number}").text(length)

    def value():
        return chance.choice([chance.choice(EDGES), *[chance.getrandbits(32)] * 3])

    lines += [".align 2", "table:", *(f".word {value()}" for _ in range(16)), "trips:"]
    for trips in calls:
        words = [value() for _ in range(8)]
        words[4] = trips
        lines.append(f".word {', '.join(map(str, words))}")
    lines += ["trips_end:", ".data", "buffer: .space 3584"]
    lines += [f".word {value()}" for _ in range(512)]
    lines += [".space 16384", ".bss", f"log: .space {48 * len(calls) * loops}"]
    return "\n".join(lines)
