"""The all-ARM and all-Thumb runs: the profiles for the model, and how a build must behave."""

from collections.abc import Mapping
from dataclasses import dataclass

from systemorph.sw.errors import GuestError, InputError
from systemorph.sw.selector.building.builder import Build
from systemorph.sw.selector.measuring.cache import MeasurementCache
from systemorph.sw.selector.measuring.measurement import Measurement
from systemorph.sw.selector.measuring.profile import Profile, estimate_thumb_profile, read_profile
from systemorph.sw.toolchain.gcc import Mode


@dataclass(frozen=True, kw_only=True)
class Reference:
    profiles: Mapping[Mode, Profile]
    expected: Measurement
    output_is_stable: bool = True
    complete: bool = True
    """False if a run was cut short. Runs then do unequal work, so their cycles don't compare."""
    only_working_mode: Mode | None = None
    warning: str | None = None

    def misbehaviour(self, run: Measurement) -> str | None:
        expected = self.expected
        if run.fault is not None:
            return _ending(run)
        if run.cut_short and self.complete:
            return "reaches the cycle limit"
        if run.idles_in != expected.idles_in and self.complete:
            return _ending(run)
        if not self.output_is_stable:
            return None
        for number, (own, right) in enumerate(zip(run.frames, expected.frames, strict=False), 1):
            if own != right:
                return f"draws something else in frame {number}"
        if run.cut_short or expected.cut_short:
            shorter, longer = sorted((run.output, expected.output), key=len)
            return None if longer.startswith(shorter) else "prints something else"
        if run.exit_code != expected.exit_code:
            return f"exits with {run.exit_code} instead of {expected.exit_code}"
        if len(run.frames) != len(expected.frames):
            return f"draws {len(run.frames)} frames instead of {len(expected.frames)}"
        if run.output != expected.output:
            return "prints something else"
        return None if run.files == expected.files else "writes other files"


def _ending(run: Measurement) -> str:
    if run.fault:
        return f"faults at {run.fault.description}"
    return f"ends in an endless loop in {run.idles_in}" if run.idles_in else "ends early"


def run_reference(
    cache: MeasurementCache, uniform: Mapping[Mode, Build], default: Mode
) -> Reference:
    binaries = {mode: build.binary for mode, build in uniform.items()}
    with cache.measuring(uniform[Mode.THUMB]) as thumb_run:
        arm = cache.measure(uniform[Mode.ARM])
        thumb = None if arm.cut_short else thumb_run()
    if thumb is None or thumb.cut_short:
        if arm.function_energy is not None:
            raise InputError(
                "the program reached the cycle limit, and the energies of unequal work do not "
                "compare; say where each run ends with --until, or raise --max-cycles"
            )
        arm_profile = read_profile(binaries[Mode.ARM], arm)
        estimate = estimate_thumb_profile(arm_profile, binaries[Mode.ARM], binaries[Mode.THUMB])
        return Reference(
            profiles={Mode.ARM: arm_profile, Mode.THUMB: estimate},
            expected=arm,
            complete=False,
            warning="the program reached the cycle limit, so cycles are estimates "
            "for the work that the all-ARM build did by then",
        )

    runs = {Mode.ARM: arm, Mode.THUMB: thumb}
    profiles = {mode: read_profile(binaries[mode], runs[mode]) for mode in Mode}
    if arm.fault is not None and thumb.fault is not None:
        fault = arm.fault if default is Mode.ARM else thumb.fault
        raise GuestError(f"the program faults as ARM and as Thumb: {fault.with_advice()}")
    if arm.fault or thumb.fault or arm.idles_in != thumb.idles_in:
        # Firmware that crashes ends in its handler's endless loop, sooner than firmware that works.
        symptoms = {mode: (bool(run.fault), bool(run.idles_in)) for mode, run in runs.items()}
        working = min(default, default.other, key=symptoms.__getitem__)
        broken = working.other
        return Reference(
            profiles=profiles,
            expected=runs[working],
            only_working_mode=working,
            warning=f"every function stays {working.label}, "
            f"because the all-{broken.label} build {_ending(runs[broken])}",
        )
    if (arm.exit_code, arm.output, arm.files) == (thumb.exit_code, thumb.output, thumb.files):
        if arm.frames == thumb.frames:
            return Reference(profiles=profiles, expected=arm)
        return Reference(
            profiles=profiles,
            expected=runs[default],
            output_is_stable=False,
            warning="the all-ARM and all-Thumb builds draw different frames, so none was checked; "
            "the game may depend on a timer, or on the frames that it drops",
        )
    return Reference(
        profiles=profiles,
        expected=runs[default],
        output_is_stable=False,
        warning="the all-ARM and all-Thumb builds differ in output, files or exit status, so none "
        "was checked; the program may print times or addresses, or have undefined behaviour",
    )
