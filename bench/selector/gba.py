"""The suite on the Game Boy Advance, with 8 KB of IWRAM for code."""

from statistics import fmean, geometric_mean

from bench.selector.common import OUT, SUITE, under_qemu
from bench.selector.suite import keeps_guarantees
from bench.tables import heading, row
from systemorph.cli.select import select
from systemorph.sim.dap.measure import measure
from systemorph.sim.dap.target import load_target
from systemorph.sw.errors import SystemorphError
from systemorph.sw.toolchain.gcc import build_uniform


def main() -> None:
    heading(
        *("Program", "IWRAM used", "All Thumb in ROM", "Selected"),
        *("Over all Thumb", "Over by file", "Over greedy", "Error"),
    )
    ratios, errors = [], []
    for source in SUITE:
        try:
            result = select(
                [source], budget="iwram=8k", target="gba", out=OUT / "gba" / source.stem
            )
        except SystemorphError as error:
            row(f"`{source.stem}`", str(error).splitlines()[0])
            continue
        chosen = result.selection
        build_uniform([source], OUT / "plain.elf", thumb=False)
        run = measure(result.elf, load_target("gba"))
        assert (run.exit_code, run.output) == under_qemu((OUT / "plain.elf").read_bytes())
        assert keeps_guarantees(chosen) and chosen.by_file
        cycles, iwram = chosen.selected.cycles, chosen.regions["iwram"]
        ratios.append(
            [b.cycles / cycles for b in (chosen.all_thumb, chosen.by_file, chosen.greedy)]
        )
        errors.append(abs(chosen.predicted_cost / cycles - 1))
        used = f"{iwram.code_bytes:,} of {iwram.budget_bytes:,}"
        gains = (f"{ratio:.2f}×" for ratio in ratios[-1])
        row(f"`{source.stem}`", used, chosen.all_thumb.cycles, cycles, *gains, f"{errors[-1]:.1%}")
    means = (f"{geometric_mean(column):.2f}×" for column in zip(*ratios, strict=True))
    row("Mean", "", "", "", *means, f"{fmean(errors):.1%}")
