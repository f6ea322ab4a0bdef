"""Reading a recording back, with GTKWave's own converter."""

import re
import subprocess


def as_vcd(waves):
    text = subprocess.run(["fst2vcd", waves], capture_output=True, text=True, check=True).stdout
    return text.split("$enddefinitions")


def declared(header):
    """Each signal's width, and its code."""
    scopes, signals = [], {}
    for words in map(str.split, header.splitlines()):
        if words[:1] == ["$scope"]:
            scopes.append(words[2])
        elif words[:1] == ["$upscope"]:
            scopes.pop()
        elif words[:1] == ["$var"]:
            signals[".".join([*scopes, words[4]])] = int(words[2]), words[3]
    return signals


def changes(waves, *names):
    """The values of some signals, at each time when one of them changes."""
    header, body = as_vcd(waves)
    signals = declared(header)
    wanted, values, times = [signals[name][1] for name in names], {}, []
    for step in body.split("\n#")[1:]:
        time, _, step = step.partition("\n")
        found = re.findall(r"^b?([01]+?) ?((?<= )\S+|(?<=^.)\S+)$", step, re.MULTILINE)
        if changed := {code: int(bits, 2) for bits, code in found if code in wanted}:
            values |= changed
            times.append((int(time), *map(values.get, wanted)))
    return times
