"""Prints the tables of docs/selector-results.md: `run.py [PART...]`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from bench.selector import gba, paper, projects, search, speed, suite
from bench.selector.common import OUT

PARTS = {
    "gba": gba.main,
    "projects": projects.main,
    "cost": projects.cost,
    "paper": paper.main,
    "suite": suite.main,
    "search": search.main,
    "parts": search.parts,
    "pymoo": speed.beside_pymoo,
    "large": speed.large,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"no part is called {min(unknown)}; choose from {', '.join(PARTS)}")
    OUT.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
