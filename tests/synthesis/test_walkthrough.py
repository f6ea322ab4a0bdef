"""docs/walkthrough.md against the mapper and the RTL."""

from docs.walkthrough import PAGE, rewritten


def test_the_walk_throughs_listings_are_current():
    page = PAGE.read_text()
    assert rewritten(page) == page, "run `.venv/bin/python -m docs.walkthrough`"
