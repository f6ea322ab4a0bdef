"""What goes wrong when ARM and Thumb are mixed, each reduced to a small program."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from systemorph.cli.select.api import compile_selected
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import GuestError, InputError
from systemorph.sw.selector.budget import parse_budget
from systemorph.sw.selector.building.binary import FunctionId
from systemorph.sw.selector.cost_model import build_cost_model
from systemorph.sw.selector.measuring.cache import MeasurementCache
from systemorph.sw.selector.measuring.interworking import InterworkingCheck
from systemorph.sw.selector.measuring.profile import read_profile
from systemorph.sw.selector.search.hybrid import SearchSettings
from systemorph.sw.selector.selection import Selector
from systemorph.sw.toolchain.elf import read_elf
from systemorph.sw.toolchain.gcc import Mode, build_uniform
from tests.guests import run_qemu
from tests.selector.firmware import write_files

PRELUDE = "#define APART __attribute__((noinline))\nvolatile int three = 3;\n"


def runs(max_cycles=5_000_000, target="arm7tdmi"):
    return MeasurementCache(lambda elf: measure(elf, load_target(target), max_cycles))


def select(builder, budget="0%", **limit):
    return Selector(builder, runs(**limit), Mode.THUMB).select(
        parse_budget(budget), SearchSettings()
    )


def mixed(builder, *arm):
    """The named functions as ARM and the rest as Thumb."""
    modes = {f: Mode.of(thumb=f.name not in arm) for f in builder.free}
    return builder.build(modes, Mode.THUMB)


def linked_modes(build):
    return {f.name: mode for f, mode in build.binary.modes.items() if f.file in build.plan.files}


def pins(build):
    functions = build.plan.files["main.c"].functions
    return {name: (each.mode, each.pinned) for name, each in functions.items() if each.pinned}


def status(build):
    return run_qemu(build.binary.elf)[0]


def assert_model_predicts(builder, *arm, target="arm7tdmi"):
    """From the two uniform runs alone, the model must foresee the mixed build."""
    builds = {mode: builder.build_uniform(mode, Mode.THUMB) for mode in Mode}
    binaries = {mode: build.binary for mode, build in builds.items()}
    cache = runs(target=target)
    profiles = {m: read_profile(binaries[m], cache.measure(builds[m])) for m in Mode}
    model = build_cost_model(builder.free, Mode.THUMB, binaries, profiles)
    size, cycles = model.problem.cost(np.array([f.name in arm for f in model.variables]))
    build = mixed(builder, *arm)
    assert cycles == pytest.approx(cache.measure(build).cycles, rel=0.01)
    assert size == pytest.approx(build.code_bytes, abs=16)
    return model


def test_an_inlined_function_is_no_decision(builder_for):
    source = """
        static int scale(int a, int b) { return (long long)a * b >> 16; }
        int main(void) { int s = 0; for (int i = 0; i < 999; i++) s += scale(i, three << 16);
                         return s & 63; }"""
    builder = builder_for({"main.c": PRELUDE + source})
    assert builder.free == (FunctionId("main.c", "main"),)
    selection = select(builder)
    # ARM is the smaller here, because Thumb needs __aeabi_lmul.
    assert [(f.name, f.mode) for f in selection.functions] == [("main", "arm")]
    assert selection.smallest_bytes < selection.all_thumb.code_bytes


def test_assembly_that_is_inlined_closes_thumb_to_its_caller_only(builder_for):
    source = """
        static inline int state(void) { int s; asm volatile("mrs %0, cpsr" : "=r"(s)); return s; }
        APART int in_thumb(void) { return state() & 32; }
        APART int other(int x) { return x * three; }
        int main(void) { return in_thumb() + other(three); }"""
    build = mixed(builder_for({"main.c": PRELUDE + source}))
    assert linked_modes(build) == {"in_thumb": "arm", "other": "thumb", "main": "thumb"}
    assert "does not build as Thumb" in pins(build)["in_thumb"][1]
    assert "mrs" in pins(build)["in_thumb"][1]
    assert status(build) == 9


def test_the_users_attributes_are_pins(builder_for):
    source = """
        __attribute__((interrupt("IRQ"))) void handler(void) { three++; }
        APART __attribute__((target("thumb"))) int small(int x) { return x + three; }
        APART __attribute__((section(".text.fast"))) int fast(int x) { return x * three; }
        __attribute__((naked)) int bare(void) { asm("mov r0, #5; bx lr"); }
        int main(void) { return small(1) + fast(2) + bare(); }"""
    builder = builder_for({"main.c": PRELUDE + source})
    assert pins(mixed(builder)) == {
        "handler": ("arm", "has the interrupt attribute"),
        "small": ("thumb", "has the target attribute"),
        "fast": ("arm", "has the section attribute"),
        "bare": ("arm", "has the naked attribute"),
    }
    assert linked_modes(mixed(builder))["main"] == "thumb"
    assert status(mixed(builder)) == status(mixed(builder, "main")) == 15


@pytest.mark.parametrize(("home", "expected"), [("arm", 23), ("thumb", 13)])
def test_a_function_that_tests_thumb_macros_keeps_the_users_mode(builder_for, home, expected):
    source = """
        APART int which(void) {
        #ifdef __thumb__
            return three + 7;
        #else
            return three + 17;
        #endif
        }
        APART int other(void) { return three; }
        int main(void) { return which() + other(); }"""
    builder = builder_for({"main.c": PRELUDE + source}, f"-m{home}", "-g")
    for build, mode in ((mixed(builder), "thumb"), (mixed(builder, "other", "main"), "arm")):
        assert pins(build) == {"which": (home, "depends on a macro such as __thumb__")}
        assert linked_modes(build) == {"which": home, "other": mode, "main": mode}
        assert status(build) == expected


def test_assembly_that_would_mean_something_else_keeps_its_mode(builder_for):
    source = """
        static inline void wait(void) { asm volatile("swi 5"); }
        APART void frame(void) { wait(); three++; }
        APART void delay(int n) { asm volatile("1: sub %0, #1; bne 1b" : "+l"(n) :: "cc"); }
        APART int neutral(int n) { asm("mov %[lo], #4" : [lo] "=l"(n) :: "cc"); return n; }
        int main(void) { if (!three) frame(); delay(three); return neutral(0); }"""
    builder = builder_for({"main.c": PRELUDE + source}, "-mthumb")
    build = builder.build_uniform(Mode.ARM, Mode.THUMB)
    reasons = {name: reason.split()[1] for name, (_, reason) in pins(build).items()}
    assert reasons == {"frame": "swi", "delay": "bne"}
    assert {name for name, mode in linked_modes(build).items() if mode == "thumb"} == set(reasons)
    assert status(build) == 4


def test_assembly_between_functions_keeps_its_state(builder_for):
    source = """
        int five(void);
        int main(void) { return five() + 1; }
        asm(".type five, %function; five: mov r0, #10; mov r0, r0, lsr #1; bx lr");"""
    assert status(mixed(builder_for({"main.c": source}, "-O0"))) == 6


def test_thumbs_switch_helper_is_charged_to_its_caller(builder_for):
    source = """
        APART int pick(int k, int x) {
            switch (k) { case 0: return x * 5; case 1: return x + 7; case 2: return x ^ 5;
                         case 3: return x >> 2; case 4: return x - 9; case 5: return x << 4; }
            return 0; }
        int main(void) { int s = 0; for (int i = 0; i < 3000; i++) s += pick(i & 7, i + three);
                         return s & 63; }"""
    builder = builder_for({"main.c": PRELUDE + source}, "-Os")
    callees = mixed(builder).binary.calls[FunctionId("main.c", "pick")]
    assert [callee.name for callee in callees] == ["__gnu_thumb1_case_uqi"]
    assert_model_predicts(builder, "pick")
    assert_model_predicts(builder, "main")


def test_division_and_floats_are_counted_once_against_their_callers(builder_for):
    source = """
        APART int divide(int x) { return x / three + x % three; }
        APART int blend(int x) { return x * 1.5f - three; }
        APART int wide(int x) { return (long long)x * three * 77777 >> 20; }
        int main(void) { int s = 0;
            for (int i = 0; i < 500; i++) s += divide(i) + blend(i) + wide(i);
            return s & 63; }"""
    builder = builder_for({"main.c": PRELUDE + source})
    for arm in (["divide"], ["blend", "main"], ["wide"]):
        assert_model_predicts(builder, *arm)


def test_a_tail_call_costs_a_veneer_and_a_pointer_call_does_not(builder_for):
    source = """
        APART int last(int x) { return x + three; }
        APART int first(int x) { return last(x + 1); }
        APART int pointed_to(int x) { return x ^ three; }
        int (*volatile pointer)(int) = pointed_to;
        int main(void) { int s = 0; for (int i = 0; i < 2000; i++) s += first(i) + pointer(i);
                         return s & 63; }"""
    builder = builder_for({"main.c": PRELUDE + source})
    model = assert_model_predicts(builder, "first", "main")
    names = {variable: f.name for f, variable in model.variables.items()}
    costs = {(names[s.arm], names[s.thumb]): s.cycles for s in model.problem.switches}
    assert costs["first", "last"] == 2000 * 6
    assert not any("pointed_to" in pair for pair in costs)


@pytest.mark.parametrize("core", ["arm7tdmi", "arm946e-s"])
def test_each_veneer_costs_the_bytes_that_ld_reserves(builder_for, core):
    leaves = "".join(f"APART int leaf{n}(int x) {{ return x * three + {n}; }}\n" for n in range(20))
    main = f"int main(void) {{ return {' ^ '.join(f'leaf{n}(three)' for n in range(20))}; }}"
    main += "".join(f"int tail{n}(int x) {{ return leaf{n}(x + 1); }}\n" for n in range(9))
    builder = builder_for({"main.c": PRELUDE + leaves + main}, f"-mcpu={core}")
    target = "arm7tdmi" if core == "arm7tdmi" else "arm9"
    assert_model_predicts(builder, "main", *(f"tail{n}" for n in range(9)), target=target)


POPS_PC = ".global five; .type five, %function; five: push {lr}; mov r0, #5; pop {pc}\n"


def test_callers_of_assembly_that_cannot_interwork_are_pinned_though_they_never_ran(builder_for):
    source = """
        int five(void);
        APART int rare(void) { return five() + 1; }
        APART int other(int x) { TEN(TEN(three += x;)) return 0; }
        int main(int count, char **words) { return count > 1 ? rare() : other(count); }"""
    files = {"main.c": f"#define TEN(x) {'x ' * 10}\n{PRELUDE}{source}", "five.s": POPS_PC}
    selection = select(builder_for(files))
    functions = {f.name: (f.mode, f.pinned) for f in selection.functions}
    assert functions["rare"] == ("arm", "calls five, which returns without BX")
    assert functions["other"] == ("thumb", None)
    assert (selection.fixed_files, selection.warnings) == (("five.s",), ())
    Path("chosen.elf").write_bytes(selection.program)
    Path("chosen.elf").chmod(0o755)
    assert subprocess.run(["qemu-arm", "-cpu", "ti925t", "chosen.elf", "x"]).returncode == 6


@pytest.mark.parametrize("library", [None, Mode.THUMB])
def test_a_library_that_calls_such_assembly_stays_arm_or_is_warned_of(builder_for, library):
    files = {"main.c": "int main(void) {}", "strlen.s": POPS_PC.replace("five", "strlen")}
    builder = builder_for(files)
    check = InterworkingCheck(builder, library)
    assert check.library == (library or "arm")
    thumb = builder.build_uniform(Mode.ARM, Mode.THUMB)
    (warning,) = check.warnings(builder.build_uniform(Mode.ARM, check.library))
    assert warning.startswith("the program goes wrong" if library else "the C library stays ARM")
    assert warning.endswith("calls strlen, which returns without BX")
    assert (check.objection(thumb) is None) == bool(library)


def test_a_program_that_faults_in_one_mode_stays_in_the_other(builder_for):
    source = """
        int main(void) {
            int (*volatile self)(void) = main;
            return (int)self & 1 ? *(volatile int *)0xdead0000 : 0;
        }"""
    selector = Selector(builder_for({"main.c": source}), runs())
    selection = selector.select(parse_budget("0%"), SearchSettings())
    assert [f.mode for f in selection.functions] == ["arm"]
    assert "all-Thumb build" in selection.warnings[0]
    with pytest.raises(InputError, match=f"works is {selection.all_arm.code_bytes} bytes"):
        selector.select(parse_budget(str(selection.all_thumb.code_bytes)), SearchSettings())


@pytest.mark.parametrize(
    ("call", "symbol"),
    [("untyped()", "untyped"), ("((int (*)(void))((int)pointer & ~1))()", "typed")],
)
def test_a_call_that_does_not_switch_state_is_explained(builder_for, call, symbol):
    assembly = ".thumb\n.global untyped\nuntyped: mov r0, #5\n bx lr\n"
    source = f"""
        __attribute__((target("thumb"))) int typed(void) {{ return 5; }}
        int untyped(void), (*volatile pointer)(void) = typed;
        __attribute__((target("arm"))) int main(void) {{ return {call} + 1; }}"""
    cause = r"Thumb code entered in ARM state; .*Thumb bit.*\.type"
    with pytest.raises(GuestError, match=rf"pc 0x[0-9a-f]{{8}} in {symbol}: {cause}"):
        select(builder_for({"main.c": source, "untyped.s": assembly}))


@pytest.mark.parametrize("version", ["5te", "6"])
def test_a_library_for_a_later_architecture_is_named(project, version):
    assembly = (
        f".arch armv{version}\n.global bits\n.type bits, %function\nbits: clz r0, r0\n bx lr\n"
    )
    source = "int bits(int); int main(void) { return bits(1); }"
    write_files(files := {"main.c": source, "bits.s": assembly})
    message = rf"^the linked program holds code for ARMv{version[0]}.*-mcpu=arm7tdmi"
    with pytest.raises(InputError, match=message):
        compile_selected([*map(Path, files)], out=Path("out"), target=load_target("arm7tdmi"))


def test_statics_of_one_name_are_two_decisions(builder_for):
    part = "static __attribute__((noinline)) int step(int x) {{ return x * {0} + 1; }}\n"
    part += "int part{0}(int x) {{ return step(x) + step(x + 1); }}"
    main = "int part3(int), part5(int); int main(void) { return part3(1) + part5(1); }"
    builder = builder_for({"a/util.c": part.format(3), "b/util.c": part.format(5), "m.c": main})
    first, second = FunctionId("a/util.c", "step"), FunctionId("b/util.c", "step")
    build = builder.build(dict.fromkeys(builder.free, Mode.THUMB) | {second: Mode.ARM}, Mode.THUMB)
    assert (build.binary.modes[first], build.binary.modes[second]) == ("thumb", "arm")
    assert status(build) == 28


def test_clones_follow_their_function_and_c99_inline_stays_inline(builder_for):
    header = "inline __attribute__((noinline)) int shared(int x, int k) { return x * k + k; }\n"
    source = """
        #include "shared.h"
        static APART int local(int x, int k) { return x * k - k; }
        int main(void) { int s = 0;
            for (int i = 0; i < three; i++) s += local(three, 7) + shared(three, 5);
            return s; }"""
    files = {"shared.h": header, "main.c": PRELUDE + source}
    files["shared.c"] = '#include "shared.h"\nextern int shared(int, int);'
    builder = builder_for(files, "-O3", "-Wall", "-Werror")
    build = mixed(builder, "main")
    assert b"local.constprop.0" in build.binary.elf.read_bytes()
    assert build.binary.modes[FunctionId("main.c", "local")] == "thumb"
    assert status(build) == 102


@pytest.mark.parametrize("home", Mode)
def test_aliases_and_renamed_functions(builder_for, home):
    source = """
        APART int real(int x) { return x * three; }
        int another(int) __attribute__((weak, alias("real")));
        int renamed(int) asm("other_name");
        APART int renamed(int x) { return x + three; }
        int main(void) { return another(2) + renamed(1); }"""
    builder = builder_for({"main.c": PRELUDE + source}, f"-m{home}")
    for arm in ([], ["real"], ["main", "other_name"]):
        build = mixed(builder, *arm)
        assert status(build) == 10
        modes = linked_modes(build)
        assert modes == {n: Mode.of(n not in arm) for n in ("real", "other_name", "main")}


def test_functions_that_the_linker_discards_are_not_reported(builder_for):
    source = "int unused(int x) { return x * 3; } int main(void) { return 4; }"
    builder = builder_for({"main.c": source}, "-ffunction-sections", "-Wl,--gc-sections")
    assert [f.name for f in select(builder).functions] == ["main"]


def test_a_program_that_prints_its_own_addresses_gets_a_warning(builder_for):
    source = '#include <stdio.h>\nint main(void) { iprintf("%p", puts); }'
    assert "differ in output" in select(builder_for({"main.c": source})).warnings[0]


def test_a_program_that_always_faults_is_a_guest_error(builder_for):
    source = "int main(void) { return *(volatile int *)0xdead0000; }"
    with pytest.raises(GuestError, match="main"):
        select(builder_for({"main.c": source}))


def test_a_program_that_never_exits_gets_estimates(builder_for):
    source = """
        APART unsigned mix(unsigned x) { for (int i = 0; i < 99; i++) x += x << 3 ^ x >> 5 ^ x << 9;
                                         return x; }
        int main(void) { for (;;) three = mix(three); }"""
    selection = select(builder_for({"main.c": PRELUDE + source}), "1m", max_cycles=50_000)
    assert not selection.cycles_measured
    assert "cycle limit" in selection.warnings[0]
    assert (selection.functions[0].name, selection.functions[0].mode) == ("mix", "arm")
    assert selection.selected.cycles < selection.all_thumb.cycles


@pytest.mark.parametrize("mode", Mode)
def test_the_uniform_builds_are_gccs_own(builder_for, mode):
    source = PRELUDE + "APART int f(int x) { return x / three; } int main(void) { return f(9); }"
    build = builder_for({"main.c": source}).build_uniform(mode, mode)
    build_uniform([Path("main.c")], Path("plain.elf"), thumb=mode == "thumb")
    assert build.binary.elf.read_bytes() == Path("plain.elf").read_bytes()


def test_a_thumb_function_leaves_the_arm_functions_of_its_file_as_they_were(builder_for):
    source = """
        APART int first(int x) { return x + three; }
        void filter(unsigned char *out, const unsigned char *in, int n, int step, int stride) {
            for (int i = 0; i < step; i++) out[i] = in[i] - (in[i - stride] >> 1);
            for (int i = step; i < n; i++) out[i] = in[i] - (in[i - step] + in[i - stride]) / 2;
        }
        int main(void) { return first(1); }"""
    builder = builder_for({"main.c": PRELUDE + source})

    def code(build):
        program = read_elf(build.binary.elf)
        function, text = program.function_at(program.symbol("filter")), program.segments[0]
        return text.data[function.address - text.address :][: function.size]

    assert code(mixed(builder, "filter", "main")) == code(
        builder.build_uniform(Mode.ARM, Mode.THUMB)
    )
