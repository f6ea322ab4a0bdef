"""A limit on code size, as the user writes it."""

import re
from dataclasses import dataclass
from fractions import Fraction

from systemorph.sw.errors import InputError


@dataclass(frozen=True)
class Budget:
    """Bytes, or a share of the way from the smallest build to the largest (section 5)."""

    amount: Fraction
    is_share: bool

    def in_bytes(self, smallest: int, largest: int) -> int:
        return int(smallest + self.amount * (largest - smallest) if self.is_share else self.amount)


def parse_budget(text: str) -> Budget:
    match = re.fullmatch(
        r"([0-9]{1,12}(?:\.[0-9]{1,12})?) ?(%|[km](?:i?b)?|b?)", text.strip().lower()
    )
    if match is None:
        raise InputError(
            f"'{text}' is not a budget; give bytes (9000, 9k) or a share of the way "
            "from the smallest build to the largest (30%)"
        )
    number, unit = Fraction(match[1]), match[2][:1]
    if unit != "%":
        return Budget(number * {"k": 1 << 10, "m": 1 << 20}.get(unit, 1), is_share=False)
    if number > 100:
        raise InputError(f"a budget of {text} is past the largest build, which is 100%")
    return Budget(number / 100, is_share=True)


def parse_budgets(text: str, home: str | None) -> tuple[Budget | None, dict[str, Budget]]:
    """`40k,iwram=8k`: the budget for all code, which `home` has to hold, and one for each RAM."""
    budgets: dict[str | None, Budget] = {}
    for part in re.split(r",(?![0-9]{3}(?:,|$))", text):
        name, _, amount = part.rpartition("=")
        region = name.strip().lower() or home
        if region in budgets:
            raise InputError(f"'{text}' gives two budgets for {region or 'the code'}")
        budgets[region] = parse_budget(amount)
    total = budgets.pop(home, None)
    return total, {name: budgets[name] for name in sorted(filter(None, budgets))}
