"""`verify` from the command line, and its reports as their readers see them."""

import json
import os
import shutil
import subprocess

import pytest
from lxml import etree, html
from test_verify import PLAN, SALES, plan, saved

from sheetsolve.api.verify import verify, verify_many
from sheetsolve.cli.main import main
from sheetsolve.results.verify import RULES

MARKUP = '<img src=x onerror="document.title=1">'
# Run beside the page, in a frame of each width. It reports what a reader would see.
PROBE = """<!doctype html><pre></pre>
<iframe width=1200 src=report.html></iframe><iframe width=400 src=report.html></iframe>
<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    const visible = () => [...page.querySelectorAll("article")]
      .filter(card => card.offsetHeight).map(card => card.className);
    const seen = {all: visible(), text: page.body.innerText, images: page.images.length,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      focus: [...page.querySelectorAll(".focus")].map(cell => cell.innerText),
      links: [...page.links].map(link => !!page.querySelector(link.hash))};
    page.querySelector("#warning").click();
    return {...seen, filtered: visible()};
  }));
</script>"""


@pytest.fixture
def folder(tmp_path):
    books = tmp_path / "books"
    books.mkdir()
    (books / "clean.xlsx").write_bytes(saved(SALES | {"E1": "=RAND()"}))
    (books / "typed.xlsx").write_bytes(saved(SALES | {"C5": 77, "B4": 9, "D5": MARKUP}))
    (books / "plan.xlsx").write_bytes(saved(PLAN | {"B1": 0, "A3": MARKUP}, plan()))
    (books / "broken.xlsx").write_bytes(b"not a workbook")
    return books


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("clean", [], 0),
        ("clean", ["--set", "A2=0", "--expect", "C11>500"], 1),
        ("typed", [], 1),
        ("typed", ["--fail-on", "error"], 0),
        ("typed", ["--ignore", "odd-formula,overwritten-formula"], 0),
        ("plan", ["--fail-on", "error"], 1),
        ("plan", ["--fail-on", "never"], 0),
        ("broken", [], 2),
    ],
)
def test_exit_status(folder, name, options, status):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["verify", str(folder / f"{name}.xlsx"), *options]) == status
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_terminal_and_json(folder, capsys):
    main(["verify", str(folder / "typed.xlsx")])
    assert "warning  overwritten-formula  Sheet1!C5" in capsys.readouterr().out
    main(["verify", str(folder / "typed.xlsx"), "--json"])
    result = json.loads(capsys.readouterr().out)
    (finding,) = result["findings"]
    assert (result["status"], finding["severity"]) == ("findings", "warning")
    assert "=A5*B5 here, which gives 88" in finding["message"]


def test_junit_for_a_batch(folder, tmp_path):
    batch = verify_many(folder, junit=tmp_path / "out.xml", fail_on="error", jobs=1)
    assert [one.status for one in batch.files] == ["error", "clean", "findings", "findings"]
    root = etree.parse(tmp_path / "out.xml").getroot()
    assert [root.get(name) for name in ("errors", "failures", "skipped")] == ["1", "1", "1"]
    assert root.xpath("//failure/../@name") == ["not-optimal Sheet1!B3"]
    assert root.xpath("//system-out/../@name") == ["overwritten-formula Sheet1!C5"]
    assert not root[1].xpath("testcase[@name='stale-value']")


def test_junit_survives_control_characters(tmp_path):
    verify(saved({"A1": "a_x0001__xFFFF_"}), expect="A1=1", junit=tmp_path / "out.xml")
    assert etree.parse(tmp_path / "out.xml").getroot().get("failures") == "1"


def test_the_page_needs_nothing_else(folder, tmp_path):
    verify(folder / "plan.xlsx", html=tmp_path / "report.html")
    page = html.parse(tmp_path / "report.html")
    assert not page.xpath("//script | //link | //*[@src]")
    assert MARKUP in page.getroot().text_content()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_in_a_browser(folder, tmp_path):
    verify_many(folder, html=tmp_path / "report.html", jobs=1)
    (tmp_path / "probe.html").write_text(PROBE, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files"]
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    wide, narrow = json.loads(html.fromstring(dom).findtext(".//pre"))
    for seen in (wide, narrow):
        assert (seen["all"], seen["filtered"]) == (["error", "warning"], ["error"])
        assert seen["focus"] == ["30", "77"]
        assert seen["links"] == [True] * 4
        assert (seen["overflow"], seen["images"]) == (0, 0)
        assert MARKUP in seen["text"]


def test_the_manual_lists_every_rule(request):
    manual = (request.config.rootpath / "docs" / "verify.md").read_text(encoding="utf-8")
    assert [rule for rule in RULES if f"| `{rule}` |" not in manual] == []
