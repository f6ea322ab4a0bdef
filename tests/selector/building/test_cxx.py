"""C++, and builds with -flto."""

import json
import random
import subprocess
from pathlib import Path

import pytest

from systemorph.cli.cc import cc
from systemorph.cli.select import select
from systemorph.sw.errors import InputError
from systemorph.sw.selector.building.builder import Builder
from systemorph.sw.selector.building.pins import parse_pin
from systemorph.sw.selector.building.source_project import SourceProject
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import Mode, build_uniform
from tests.guests import run_qemu
from tests.selector.firmware import write_files

# It needs no libstdc++, which is too large to install for the quick tests.
FLAGS = ["-fno-exceptions", "-fno-rtti", "-g"]
SHAPES = {
    "shapes.h": """
#define APART __attribute__((noipa))
extern volatile int three;
template <class T> APART T twice(T x) { return x + x * (three - 2); }
APART inline int shared(int x) { static int calls; return x + ++calls; }
struct Named { virtual int name() const { return 1; } };
struct Sized { virtual int size(int k) const { return k; } };
namespace geo {
struct Box : Named, Sized {
    int side;
    Box(int side);
    int size(int k) const override;
    APART bool operator==(const Box &other) const { return side == other.side; }
};
int scale(int), scale(long long);
}
""",
    "shapes.cpp": """
#include "shapes.h"
APART geo::Box::Box(int side) : side(side * three) {}
APART int geo::Box::size(int k) const { return side * k + shared(k); }
APART int geo::scale(int x) { return twice(x) + 1; }
APART int geo::scale(long long x) { return twice(x) >> 1; }
""",
    "main.cpp": """
#include "shapes.h"
volatile int three = 3;
geo::Box early(2);
Sized *volatile sized = &early;
int main() {
    auto add = [k = three](int x) APART { return x + k; };
    return sized->size(2) + geo::scale(1) + geo::scale(5LL) + twice(4) + shared(1) + add(1)
        + (early == geo::Box(2));
}
""",
}
STATUS = 15 + 3 + 5 + 8 + 3 + 4 + 1
NAMES = {
    "geo::Box::Box(int)",
    "geo::Box::size(int) const",
    "geo::Box::operator==(geo::Box const&) const",
    "geo::scale(int)",
    "geo::scale(long long)",
    "int twice<int>(int)",
    "long long twice<long long>(long long)",
    "main::{lambda(int)#1}::operator()(int) const",
    "shared(int)",
    "main",
}


def modes_by_binutils(elf):
    """Demangled by other code than ours."""
    listing = subprocess.check_output(["arm-none-eabi-readelf", "-sWC", elf], text=True)
    rows = (line.split(None, 7) for line in listing.splitlines() if " FUNC " in line)
    return {(row[7].partition(" [clone")[0], Mode.of(int(row[1], 16) & 1)) for row in rows}


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    made = {}

    def project(*flags):
        if flags not in made:
            folder = tmp_path_factory.mktemp("shapes")
            write_files({folder / name: text for name, text in SHAPES.items()})
            sources = sorted(folder.glob("*.cpp"))
            made[flags] = SourceProject(sources, [*FLAGS, *flags], folder)
        return made[flags]

    return project


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("-flto", "-mthumb"),
        pytest.param(("-mthumb", "-O0"), marks=pytest.mark.long),
        pytest.param(("-flto", "-Os"), marks=pytest.mark.long),
    ],
)
def test_every_kind_of_function_is_one_decision(shapes, flags, tmp_path):
    builder = Builder(shapes(*flags), tmp_path)
    names = [function.name for function in builder.free]
    assert [name for name in NAMES if names.count(name) != 1] == []
    pick = random.Random(1)
    first = {function: pick.choice(list(Mode)) for function in builder.free}
    for modes in first, {function: mode.other for function, mode in first.items()}:
        binary = builder.build(modes, Mode.THUMB).binary
        wanted = {(f.name, mode) for f, mode in modes.items() if f.name in NAMES}
        assert {each for each in modes_by_binutils(binary.elf) if each[0] in NAMES} == wanted
        assert {(f.name, binary.modes[f]) for f in modes if f.name in NAMES} == wanted
        assert run_qemu(binary.elf)[0] == STATUS


@pytest.mark.parametrize(
    ("name", "pinned"),
    [
        ("geo::scale", ["geo::scale(int)", "geo::scale(long long)"]),
        ("geo::scale(long long)", ["geo::scale(long long)"]),
        ("shapes.cpp:twice<int>", ["int twice<int>(int)"]),
        ("twice", ["int twice<int>(int)", "long long twice<long long>(long long)"]),
        ("geo::Box::operator==", ["geo::Box::operator==(geo::Box const&) const"]),
        ("main::{lambda(int)#1}::operator()", ["main::{lambda(int)#1}::operator()(int) const"]),
        ("_ZN3geo3BoxC1Ei", ["geo::Box::Box(int)"]),
    ],
)
def test_pins_take_demangled_names(shapes, name, pinned, tmp_path):
    free = Builder(shapes(), tmp_path, [parse_pin(f"{name}=arm")]).free
    assert sorted(NAMES - {function.name for function in free}) == pinned


def test_a_misspelt_pin_gets_a_hint(shapes, tmp_path):
    with pytest.raises(InputError, match=r"did you mean geo::scale\?"):
        Builder(shapes(), tmp_path, [parse_pin("geo::scales=arm")])


@pytest.mark.parametrize("flags", [(), pytest.param(("-flto",), marks=pytest.mark.long)])
def test_templates_and_thunks_move_to_a_section(shapes, flags, tmp_path):
    builder = Builder(shapes(*flags), tmp_path, sections={"fast": ".fast"})
    moved = {f: "fast" for f in builder.free if "twice" in f.name or "size(" in f.name}
    binary = builder.build(dict.fromkeys(moved, Mode.THUMB), Mode.ARM, moved).binary
    sections = {f: binary.link_map.piece_at(binary.addresses[f]).section for f in binary.modes}
    assert {f for f, section in sections.items() if section == ".fast"} == moved.keys() & sections
    assert run_qemu(binary.elf)[0] == STATUS


@pytest.mark.parametrize("flag", ["-flto", "-fipa-cp-clone"])
def test_inline_functions_and_their_clones_move_to_a_section(project, tmp_path, flag):
    source = """
        volatile int three = 3;
        template <int N> __attribute__((noinline)) int times(int x) { return x * N * three; }
        struct Counter { __attribute__((noinline)) ~Counter() { three++; } };
        int (*volatile pointer)(int) = times<5>;
        int main() {
            Counter{};
            int sum = pointer(1);
            for (int i = 0; i < 9 * three; i++) sum += times<5>(2);
            return sum / 20;
        }"""
    write_files({"main.cpp": source})
    sources = SourceProject([Path("main.cpp")], [*FLAGS, flag], tmp_path)
    builder = Builder(sources, tmp_path, sections={"fast": ".fast"})
    moved = {f: "fast" for f in builder.free if f.name != "main"}
    binary = builder.build({}, Mode.ARM, moved).binary
    starts = [address for address, function in binary.ids.items() if function in moved]
    assert len(starts) >= 2 + (flag != "-flto")
    assert {binary.link_map.piece_at(start).section for start in starts} == {".fast"}
    assert run_qemu(binary.elf)[0] == 1 + 36 * 2


def test_the_link_cannot_inline_assembly_into_the_other_mode(builder_for):
    files = {
        "state.c": 'int state(void) { int s; asm volatile("mrs %0, cpsr" : "=r"(s)); return s; }',
        "main.c": "int state(void); int main(void) { return (state() & 32) + 7; }",
    }
    build = builder_for(files, "-flto").build_uniform(Mode.THUMB, Mode.THUMB)
    modes = {f.name: mode for f, mode in build.binary.modes.items() if f.file in files}
    assert modes == {"state": "arm", "main": "thumb"}
    assert run_qemu(build.binary.elf)[0] == 7


LTO_PROJECT = {
    "Makefile": """
FLAGS = -O2 -mthumb -flto -g -fno-exceptions -MMD
all: game.elf other.elf
game.elf: main.o mix.o\n\t$(CC) $(FLAGS) -nostartfiles -emain $^ -o $@
other.elf: another.o mix.o\n\t$(CC) $(FLAGS) -nostartfiles -emain $^ -o $@
%.o: %.c\n\t$(CC) $(FLAGS) -c $<
%.o: %.cpp\n\t$(CXX) $(FLAGS) -c $<
""",
    "another.c": "int main(void) { return 0; }",
    "main.c": """
unsigned mix(unsigned); volatile unsigned x = 3;
int main(void) { for (int i = 0; i < 9; i++) x = mix(x); for (;;); }""",
    "mix.cpp": """
template <int N> __attribute__((noipa)) unsigned stir(unsigned x) {
    for (int i = 0; i < N; i++) x += (x << 3) ^ (x >> 5);
    return x;
}
extern "C" unsigned mix(unsigned x) { return stir<200>(x); }""",
}


def test_a_build_with_lto_and_two_programs(project):
    write_files(LTO_PROJECT)
    pins = ["main=thumb"]
    build, out = "make CC={cc} CXX={cxx}", Path("out")
    chosen = select(build=build, elf=Path("game.elf"), budget="1k", pins=pins, out=out).selection
    busiest = json.loads(Path("out/report.json").read_text())["functions"][0]
    assert (busiest["file"], busiest["mode"]) == ("mix.cpp", "arm")
    assert busiest["name"] == "unsigned int stir<200>(unsigned int)"
    assert chosen.plan.unused_files == ("another.c",)
    assert chosen.selected.cycles < chosen.as_given.cycles

    for name in ("main.o", "mix.o", "game.elf"):
        Path(name).unlink()
    for line in subprocess.check_output(
        ["make", "-n", "CC=arm-none-eabi-gcc", "CXX=arm-none-eabi-g++", "game.elf"], text=True
    ).splitlines():
        if line.startswith("arm"):
            assert cc(Path("out/plan.json"), line.split()) == 0
    assert read_elf(Path("game.elf")).segments == read_elf(Path("out/program.elf")).segments


EXCEPTIONS = """
#include <cstdio>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
struct Guard { const char *name; ~Guard() { std::printf("leaving %s\\n", name); } };
std::map<std::string, int> counts = {{"start", 1}};
template <int N> __attribute__((noinline)) unsigned dive(unsigned x) {
    Guard guard{N % 2 ? "odd" : "even"};
    for (int i = 0; i < 99 * N; i++) x += (x << 3) ^ (x >> 5);
    if constexpr (N == 0) throw std::runtime_error(std::to_string(x));
    else return dive<N - 1>(x) + 1;
}
int main() {
    try { dive<4>(counts["start"]); } catch (const std::exception &e) { counts[e.what()]++; }
    for (auto &[word, count] : counts) std::cout << word << ' ' << count << std::endl;
    return counts.size();
}
"""


@pytest.mark.long
@pytest.mark.parametrize("flags", [[], ["-flto"]])
def test_exceptions_unwind_through_both_modes(project, flags):
    write_files({"main.cpp": EXCEPTIONS})
    sources, pins = [Path("main.cpp")], ["dive<3>=thumb", "dive<2>=arm", "dive<0>=thumb"]
    build_uniform(sources, Path("plain.elf"), thumb=False, flags=flags)
    result = select(sources, budget="50%", flags=flags, pins=pins, out=Path("out"))
    assert result.selection.warnings == ()
    status, output = run_qemu(result.elf.absolute())
    assert (status, output) == run_qemu(Path("plain.elf").absolute())
    assert status == 2
