import pytest

from systemorph.sw.errors import InputError
from systemorph.sw.selector.budget import parse_budget


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("9000", 9000),
        ("9k", 9216),
        ("1.5 KB", 1536),
        ("1M", 1 << 20),
        ("0%", 1000),
        ("29%", 1029),
        ("12.5%", 1012),
        ("100%", 1100),
    ],
)
def test_budgets(text, expected):
    assert parse_budget(text).in_bytes(1000, 1100) == expected


@pytest.mark.parametrize("text", ["", "big", "-5", "101%", "nan", "1e9", "9kk", "%"])
def test_bad_budgets(text):
    with pytest.raises(InputError, match="budget"):
        parse_budget(text)
