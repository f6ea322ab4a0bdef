"""Random programs in C, with calls, recursion, jump tables and loops that have two entries.

Many are linked into one guest. Its input decides their paths, their trip counts, what their tables
hold, and where their pointers point.
"""

import random
import struct

STEPS = 32
_VARIABLES = "abc"
_GUEST = """
#include <unistd.h>
struct { unsigned trips, source, sink, table[64], steps[STEPS]; } input;
unsigned memory[256], results[PROGRAMS];
FUNCTIONS
unsigned (*const programs[])(unsigned, int, const unsigned *, unsigned *) = {NAMES};
int main(void)
{
    for (int got = 0; got < sizeof input;) /* a read ends with a line */
        got += read(0, (char *)&input + got, sizeof input - got);
    for (int n = 0; n < PROGRAMS; n++)
        for (int call = 0; call < 4; call++) {
            unsigned first = input.steps[call] + results[n] * 256;
            int trips = input.trips >> 8 * call & 255;
            results[n] += programs[n](first, trips, memory + input.source, memory + input.sink);
        }
    write(1, results, sizeof results);
    return 0;
}
"""


class Program:
    """`x` is a word of the input. Each function's name ends in the program's number."""

    def __init__(self, chance, number):
        self.chance, self.number, self.callees = chance, number, []

    def variable(self):
        return self.chance.choice(_VARIABLES)

    def value(self):
        chance, one, other = self.chance, self.variable(), self.variable()
        operand = chance.choice(
            [
                *("x", f"{chance.getrandbits(32)}u", f"({other} >> {chance.randint(1, 31)})"),
                *(f"input.table[{other} & 63]", f"source[{other} & 15]"),
                f"((const signed char *)input.table)[{other} >> 24]",
            ]
        )
        return f"({one} {chance.choice('++-^^|*')} {operand})"

    def condition(self):
        bit = self.chance.randrange(8)
        return self.chance.choice(
            [f"x >> {bit} & 1", f"(x & {3 << bit}) == 0", f"a < {self.value()}"]
        )

    def block(self, length, depth):
        kinds = {self.assign: 6, self.store: 2}
        if depth == 0:
            kinds |= {self.fork: 2, self.jump_table: 1.5, self.call: 1, self.recurse: 1}
            kinds |= {self.leave: 0.5, self.rewrite_table: 0.5}
        return " ".join(kind() for kind in self.chance.choices([*kinds], kinds.values(), k=length))

    def assign(self):
        return f"{self.variable()} = {self.value()};"

    def store(self):
        return f"sink[{self.variable()} & 15] = {self.value()};"

    def rewrite_table(self):
        return f"if ((x & 0x70) == 0x70) input.table[{self.variable()} & 63] += a | 1;"

    def fork(self):
        return f"if ({self.condition()}) {{ {self.block(1, 1)} }} else {{ {self.block(2, 1)} }}"

    def leave(self):
        return f"if ((x & 0xCC) == 0xCC) return {self.value()};"

    def jump_table(self):
        ends = ["break;", "break;", ""]
        cases = (f"case {n}: {self.block(1, 1)} {self.chance.choice(ends)}" for n in range(7))
        return f"switch (x >> {self.chance.randrange(4)} & 7) {{ {' '.join(cases)} }}"

    def call(self):
        return f"{self.variable()} += {self._callee('')}(a, x, source, sink);"

    def recurse(self):
        descend = "if (x) b = SELF(a + 1, x >> 1, source, sink);"
        return f"{self.variable()} ^= {self._callee(descend)}(a, x & 15, source, sink);"

    def _callee(self, middle):
        name = f"callee{len(self.callees)}_{self.number}"
        body = f"{self.block(1, 1)} {middle.replace('SELF', name)} {self.block(1, 1)}"
        self.callees.append(self._function(name, "unsigned x", "", body))
        return name

    def _function(self, name, second, declarations, body):
        mode = self.chance.choice(["arm", "thumb"])
        return (
            f'__attribute__((noipa, target("{mode}"))) unsigned {name}'
            f"(unsigned a, {second}, const unsigned *source, unsigned *sink)\n"
            f"{{ unsigned b = a >> 3, c = ~a; {declarations}\n{body}\nreturn (a ^ b) * 3 + c; }}\n"
        )

    def text(self, length):
        first, second = (self.block(self.chance.randint(1, length), 0) for _ in range(2))
        enters = "if (a & 8) goto middle;" * (self.chance.random() < 0.4)
        loop = (
            f"{enters} for (; trips > 0; trips--) {{\n"
            f"x = input.steps[trips % {STEPS}u]; {first}\nmiddle: {second} }}"
        )
        entry = self._function(f"program_{self.number}", "int trips", "unsigned x = a;", loop)
        return "".join([*self.callees, entry])


def guest(seed, programs, length):
    chance = random.Random(seed)
    parts = {
        "STEPS": str(STEPS),
        "PROGRAMS": str(programs),
        "NAMES": ", ".join(f"program_{number}" for number in range(programs)),
        "FUNCTIONS": "".join(Program(chance, number).text(length) for number in range(programs)),
    }
    source = _GUEST
    for name, text in parts.items():
        source = source.replace(name, text)
    return source


def training_input(seed, mask=0x11):
    """Most bits of each step are clear, so most paths are never taken, and no pointers meet."""
    return _input(random.Random(seed), [24] * 4, source=0, sink=128, mask=mask)


def other_input(seed):
    chance = random.Random(f"other {seed}")
    trips = [chance.choice([0, 1, 2, 3, 9, 30]) for _ in range(3)] + [40]
    source = chance.choice([0, 4])
    sink = chance.choice([128, source, source + 1])
    return _input(chance, trips, source, sink, mask=chance.choice([0xFF, 0xFF, 0x7B]))


def _input(chance, trips, source, sink, mask):
    words = [chance.getrandbits(32) for _ in range(64)]
    words += [chance.getrandbits(8) & mask for _ in range(STEPS)]
    return bytes(trips) + struct.pack(f"<{2 + len(words)}I", source, sink, *words)
