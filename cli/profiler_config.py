"""The profiler's parameters as the command line gives them."""

from collections.abc import Sequence
from dataclasses import fields, replace

from systemorph.rtl.profiler.config import PRESETS, ProfilerConfig
from systemorph.sw.errors import InputError


def profiler_config(preset: str, changes: Sequence[str] = ()) -> ProfilerConfig:
    """A preset, with changes written as NAME=VALUE."""
    names = [field.name for field in fields(ProfilerConfig)]
    values = {}
    for change in changes:
        name, _, value = (part.strip() for part in change.partition("="))
        if name not in names:
            raise InputError(f"the profiler has no parameter {name!r}; it has {', '.join(names)}")
        if not value.isdecimal():
            raise InputError(f"{name} needs a whole number, as in {name}=16")
        values[name] = int(value)
    try:
        return replace(PRESETS[preset], **values)
    except ValueError as error:
        raise InputError(str(error)) from None
