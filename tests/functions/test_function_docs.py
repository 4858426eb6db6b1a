import runpy
from pathlib import Path

from sheetsolve.functions.table import find

GENERATOR = runpy.run_path(Path(__file__).parents[2] / "docs/generate_functions.py")


def test_the_page_is_up_to_date():
    written = GENERATOR["PAGE"].read_text(encoding="utf-8")
    assert written == GENERATOR["page"](), "run python docs/generate_functions.py"


def test_there_are_enough_functions():
    assert sum(map(len, GENERATOR["groups"]().values())) >= 450


def test_what_is_said_to_be_refused_is():
    assert [name for names in GENERATOR["REFUSED"] for name in names.split() if find(name)] == []
