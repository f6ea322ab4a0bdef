"""The three pages, as Chromium shows them, against the report.json beside each."""

import json
import re
import subprocess
from dataclasses import replace
from itertools import combinations

import pytest

from systemorph.cli.html.causes import CAUSES
from systemorph.cli.profile import profile_program, profile_trace
from systemorph.cli.select import select
from systemorph.cli.simulate import simulate
from systemorph.cli.simulate.page import write_sim_page
from systemorph.rtl.dna_fabric.geometry import SMALL
from systemorph.sim.runtime.audit import BadRun
from systemorph.sim.runtime.cosimulate import cosimulate
from systemorph.sim.runtime.settings import Settings
from tests.cli.html.browser import chromium
from tests.guests import ROOT, build_assembly

ODD = "<img src=x onerror=console.log(1)>&amp;"
KERNEL = f"total += data[i] >> 3; /* </td>{ODD} */"
PROGRAM = f"""
#include <time.h>
#include <unistd.h>
unsigned data[600];
__attribute__((noipa)) unsigned sum(void) {{
    unsigned total = 0;
    for (int i = 0; i < 600; i++)
        {KERNEL}
    return total;
}}
__attribute__((noipa)) void wait(void) {{
    for (int i = 0; i < 3000; i++) clock();
}}
int main(void) {{
    for (volatile int round = 0; round < 30; round++) data[round] = sum() + 8;
    wait();
    write(1, "\\n</pre>{ODD}\\1\\377", {len(ODD) + 9});
    return 0;
}}
"""
PAGES = ["sim", "selected", "profile", "trace", "mismatch"]
OPEN_ENDED = ("parameters", "geometry_parameters", "elements", "host_seconds")
OPEN_ENDED += ("energy_events", "energy_table_pj")  # energy.md names theirs


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / f"{ODD}.c"
    path.write_text(PROGRAM, newline="\r\n")
    return path


def renamed(elf, function, copy):
    command = ["arm-none-eabi-objcopy", "--redefine-sym", f"{function}={ODD}", elf, copy]
    subprocess.run(command, check=True)
    return copy


@pytest.fixture(scope="module")
def sim(source):
    simulate([source], out=source.with_name("sim"), geometry="small", synthesis_latency=2000)
    return source.with_name("sim")


@pytest.fixture(scope="module")
def selected(source):
    select([source], budget="30%", out=source.with_name("select"))
    return source.with_name("select")


@pytest.fixture(scope="module")
def profile(sim):
    elf = renamed(sim / "program.elf", "sum", sim.with_name("profiled.elf"))
    profile_program(elf, sim.with_name("profile"))
    return sim.with_name("profile")


@pytest.fixture(scope="module")
def trace(source):
    path = source.with_suffix(".csv")
    path.write_text("source,target\n" + "0x110,0x120\n0x130,0x100\n" * 200)
    profile_trace(path, source.with_name("trace"), threshold=100)
    return source.with_name("trace")


@pytest.fixture(scope="module")
def mismatch(tmp_path_factory):
    """A guest that faults after its loop, shown as if the array had also gone wrong."""
    out = tmp_path_factory.mktemp("mismatch")
    elf = build_assembly("""
            ldr r2, =20000
        .type loop, %function
        loop: subs r2, r2, #1
            bne loop
            .word 0xe7f123f4
        .size loop, . - loop
    """)
    settings = Settings(
        elf=renamed(elf, "loop", out / "a.elf"), geometry=SMALL, synthesis_latency=0
    )
    bad = BadRun(number=7, head=0x8004, function=ODD, first_cycle=5, last_cycle=9, difference="r4")
    comparison = replace(cosimulate(settings), mismatch="r3: 1 against 2", bad_run=bad)
    write_sim_page(out, "a.elf", comparison, settings, None, {})
    return out


def show(browser, folder):
    assert browser.open(folder / "report.html") == []
    return json.loads((folder / "report.json").read_text())


def rows(browser, title):
    """The cells of the tables in the section with this title."""
    sections = browser.each(
        "section",
        "[e.firstChild.textContent, [...e.querySelectorAll('tr:has(td)')]"
        ".map(row => [...row.cells].map(cell => cell.textContent.trim()))]",
    )
    return dict(sections)[title]


def boxes(browser, selector):
    return browser.each(selector, "e.getBoundingClientRect().toJSON()")


def overlap(a, b):
    across = a["left"] < b["right"] and b["left"] < a["right"]
    return across and a["top"] < b["bottom"] and b["top"] < a["bottom"]


@pytest.mark.parametrize("content", [ODD, '<svg><rect width="-1"/></svg>', "<script>(</script>"])
def test_the_browser_notices_a_bad_page(browser, content, tmp_path):
    (tmp_path / "bad.html").write_text(content)
    assert browser.open(tmp_path / "bad.html")


@pytest.mark.parametrize("page", PAGES)
def test_a_page_stands_alone_and_keeps_the_users_text_as_text(browser, page, request, tmp_path):
    alone = tmp_path / "alone.html"
    alone.write_bytes((request.getfixturevalue(page) / "report.html").read_bytes())
    for policy in (True, False):  # a viewer may ignore it
        assert browser.open(alone, policy=policy) == []
        assert browser.each("body :is(img, script, [src], [href], [onerror])") == []
        assert ODD in browser.value("document.body.innerText")
        assert browser.each(".tiles", "getComputedStyle(e).display") == ["grid"]
    assert not re.search(r"\bNone\b(?!\.)|\bnan\b|object at 0x", browser.each("body")[0])


@pytest.mark.parametrize("page", PAGES)
def test_a_page_fits_a_narrow_window_and_a_wide_one(browser, page, request):
    browser.open(request.getfixturevalue(page) / "report.html")
    for width in (400, 1280):
        browser.resize(width)
        assert browser.value("document.documentElement.scrollWidth") <= width


def test_sim_shows_the_figures_of_its_report(browser, sim):
    report = show(browser, sim)
    run = report["accelerated"]
    assert browser.each("h1") == [f"{ODD}.c"]
    tiles = ["Verified", f"{report['speedup']:.2f}×", f"{run['cycles']:,}"]
    assert browser.each(".tile b")[:3] == tiles
    counts = [int(row[1].replace(",", "")) for row in rows(browser, "Where the cycles went")]
    parts, causes = counts[:4], counts[4:]
    assert causes == sorted(filter(None, run["dna_cycles_by_cause"].values()), reverse=True)
    most, shown = report["left_on_dap"][0], rows(browser, "Code that stayed on the DAP")[0]
    assert (shown[1], shown[-1]) == (f"{most['cycles']:,}", most["reason"])
    energies = [f"{each['energy_pj'] / 1e6:,.3f}" for each in (report["baseline"], run)]
    assert rows(browser, "Where the energy went")[-1] == ["In all", *energies]
    assert (parts[0], parts[3]) == (run["dap_cycles"], run["overhead_cycles"])
    assert sum(parts) == run["cycles"]
    alone, accelerated = browser.each(".stack", "e.lastChild.getBoundingClientRect().right")
    start = boxes(browser, ".stack")[0]["left"]
    assert (alone - start) / (accelerated - start) == pytest.approx(report["speedup"], rel=0.01)
    assert browser.each("pre") == [f"\n</pre>{ODD}\ufffd\ufffd"]
    assert rows(browser, "Where the host's time went")[-1][0] == "In all"
    assert browser.each("svg.front")


def test_the_timeline_has_each_patch_at_its_cycle_and_the_arrays_share_as_an_area(browser, sim):
    report = show(browser, sim)
    run = report["accelerated"]
    (band,) = boxes(browser, ".timeline > rect.dap")
    middles = [box["x"] + box["width"] / 2 for box in boxes(browser, ".timeline .marker")]
    patched = [r["patched_at"] for r in report["regions"] if r["patched_at"] is not None]
    wanted = [band["x"] + band["width"] * at / run["cycles"] for at in patched]
    assert wanted and middles == pytest.approx(wanted, abs=1)
    filled = browser.value("""{
        const box = document.querySelector('.timeline > rect.dap').getBBox();
        const area = document.querySelector('.timeline > path.dna');
        let inside = 0;
        for (let i = 0.5; i < 400; i++) for (let j = 0.5; j < 50; j++) inside += area.isPointInFill(
            new DOMPoint(box.x + box.width * i / 400, box.y + box.height * j / 50));
        inside / 400 / 50
    }""")
    assert filled == pytest.approx(run["dna_cycles"] / run["cycles"], abs=0.02)
    assert filled > 0.04


def test_a_hot_path_has_the_instructions_and_lines_that_binutils_give(browser, sim):
    region = max(show(browser, sim)["regions"], key=lambda region: region["cycles_saved"])
    listing = [row for row in rows(browser, "Regions on the array") if len(row) == 4]
    listing = [row for row in listing if row[0] not in CAUSES.values()]
    assert listing[0][0] == f"{region['head']:x}"
    command = ["arm-none-eabi-objdump", "-dl", "--disassemble=sum", sim / "program.elf"]
    dump = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    wanted, line = {}, None
    for number, address, mnemonic in re.findall(r"\.c:(\d+)|^ +(\w+):\t.*?\t(\w+)", dump, re.M):
        line = number or line
        wanted[address] = mnemonic, line
    for address, text, place, _ in listing:
        line = place.rpartition(":")[2] or line
        assert (text.split()[0], line) == wanted[address]
    assert KERNEL in [row[3] for row in listing]


def test_the_graph_and_its_placement_use_the_same_elements(browser, sim):
    region = max(show(browser, sim)["regions"], key=lambda region: region["cycles_saved"])
    context = max(region["contexts"], key=lambda context: context["cycles"])
    browser.value("document.querySelector('.pair').id = 'first'")
    nodes = boxes(browser, "#first .dataflow .node rect")
    assert not any(overlap(*pair) for pair in combinations(nodes, 2))
    for role in ("alu", "load"):
        assert len(browser.each(f"#first .dataflow rect.{role}")) == context["elements"][role]
    placed = browser.each("#first .placement .node:not(:has(.delay, .bridge)) text")
    assert set(placed) == set(browser.each("#first .dataflow .node text.muted"))
    cells = browser.each("#first .placement text")
    assert sum(cell.startswith("sma") for cell in cells) == SMALL.smas

    wires = ("#first .placement .node .wire", "getComputedStyle(e).display")
    assert "inline" not in browser.each(*wires)
    browser.point_at("#first .placement .node rect")
    assert browser.each(*wires).count("inline") == 1


def test_a_shared_array_has_a_cell_for_each_operation_under_its_element(browser, sim, tmp_path):
    simulate([sim / "program.elf"], out=tmp_path, geometry="fpga", synthesis_latency=2000)
    region = max(show(browser, tmp_path)["regions"], key=lambda region: region["cycles_saved"])
    context = max(region["contexts"], key=lambda context: context["cycles"])
    browser.value("document.querySelector('.pair').id = 'first'")
    cells = boxes(browser, "#first .placement .node rect")
    assert not any(overlap(*pair) for pair in combinations(cells, 2))
    assert len({cell["top"] for cell in cells}) <= context["interval"]
    for role in ("alu", "load"):
        assert len(browser.each(f"#first .placement rect.{role}")) == context["elements"][role]
    columns = dict(browser.each("#first .unit", "[e.textContent, e.getAttribute('x')]"))
    owners = browser.each("#first .placement .node title", "e.textContent.split('\\n')[0]")
    middles = browser.each("#first .placement .node text", "e.getAttribute('x')")
    assert [columns[owner] for owner in owners] == middles


def test_a_small_array_is_not_magnified(browser, sim):
    show(browser, sim)
    browser.resize(1280)
    scales = "e.getBoundingClientRect().width / e.viewBox.baseVal.width"
    assert max(browser.each(".placement", scales)) <= 1.01


def test_each_loop_that_stayed_on_the_dap_has_its_reason(browser, sim):
    rejected = [r for r in show(browser, sim)["regions"] if r["status"] == "rejected"]
    (text,) = (each for each in browser.each("section") if each.startswith("Hot loops that"))
    assert rejected
    for region in rejected:
        assert re.search(f"{region['head']:#x}(ARM|Thumb)\\w+{re.escape(region['reason'])}", text)


def test_a_mismatch_and_a_fault_come_first(browser, mismatch):
    browser.open(mismatch / "report.html")
    difference, bad_run, fault = browser.each("main > .alert")
    assert difference.endswith("r3: 1 against 2")
    assert f"number 7, of the region at 0x8004 in {ODD}" in bad_run
    assert "undefined instruction" in fault
    assert browser.each(".tile.bad b") == ["Mismatch"]


def test_select_shows_each_build_and_function(browser, selected):
    report = show(browser, selected)
    builds = [report[key] for key in ("selected", "greedy", "all_arm", "all_thumb")]
    shown = rows(browser, "Size against time")
    assert [row[1:3] for row in shown] == [[f"{n:,}" for n in each.values()] for each in builds]
    assert [row[0] for row in shown if "over budget" in row[0]] == ["all ARM over budget"]
    modes = {row[0]: row[2].lower() for row in rows(browser, "Each function's mode")}
    assert modes == {function["name"]: function["mode"] for function in report["functions"]}

    # All ARM has a far larger C library, and must leave the others room.
    (picture,) = boxes(browser, "svg.front")
    thumb, arm, _, chosen = boxes(browser, ".front circle:has(title)")
    assert picture["x"] < min(thumb["x"], chosen["x"]) < arm["x"] < picture["right"]
    assert abs(thumb["x"] - chosen["x"]) > 20
    assert thumb["y"] < chosen["y"]
    assert not any(overlap(*pair) for pair in combinations(boxes(browser, ".front text"), 2))


def test_profile_shows_each_loop_with_its_source(browser, profile):
    report = show(browser, profile)
    shown = rows(browser, "Loops")
    assert [row[2] for row in shown] == [f"{loop['back_edges']:,}" for loop in report["loops"]]
    assert shown[0][0].startswith(f"{ODD} {report['loops'][0]['head']:#x}")
    assert KERNEL in browser.each(".listing .source")
    assert len(rows(browser, "Against an exact profile")) == len(report["accuracy"]) == 3


def test_a_trace_alone_shows_the_addresses_of_its_blocks(browser, trace):
    show(browser, trace)
    assert [row[0] for row in rows(browser, "Hot paths by method")] == ["100", "120"]


def keys_of(value):
    if isinstance(value, list):
        return set().union(*map(keys_of, value))
    if isinstance(value, dict):
        return set(value) | keys_of([each for key, each in value.items() if key not in OPEN_ENDED])
    return set()


@pytest.mark.parametrize("page", ["sim", "selected", "profile"])
def test_the_manual_names_every_key_of_a_report(page, request):
    report = json.loads((request.getfixturevalue(page) / "report.json").read_text())
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/reports.md").read_text()))
    assert keys_of(report) - named == set()
