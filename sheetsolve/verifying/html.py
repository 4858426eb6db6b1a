"""`verify`'s results as one page that needs no other file and runs no script."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from sheetsolve.results.base import Failure
from sheetsolve.results.markup import as_html
from sheetsolve.results.parts import Item, Table, counted, spelled
from sheetsolve.results.verify import RULES, Excerpt, Finding, Severity, VerifyResult, tally

_MOST_DETAILS = 200
_OPEN_DETAILS = 8
_STYLE = """
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2330; --dim: #5b6575;
  --line: #d9dde4; --error: #b42318; --warning: #9a5b00; --note: #175cd3; --clean: #067647; }
@media (prefers-color-scheme: dark) { :root { --page: #14171c; --card: #1d2128; --ink: #e6e9ee;
  --dim: #9aa4b2; --line: #363c47; --error: #ff8a80; --warning: #f5b544; --note: #84b1ff;
  --clean: #5fd39a; } }
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 74rem; padding: 1.5rem 1rem 3rem; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0; } h2 { font-size: 1.2rem; margin: 2.2rem 0 0; }
h3 { font-size: 1rem; margin: 0; } h4 { margin: 1.2rem 0 .2rem; } p, ul { margin: .35rem 0; }
a { color: inherit; } code { font: 13px ui-monospace, monospace; }
.dim, th, summary { color: var(--dim); } summary, label { cursor: pointer; }
.error { --tone: var(--error); } .warning { --tone: var(--warning); }
.note { --tone: var(--note); } .clean { --tone: var(--clean); }
.badge { color: var(--tone); font-weight: 600; white-space: nowrap; }
nav { display: flex; flex-wrap: wrap; gap: .5rem; margin: .8rem 0; }
nav label { background: var(--card); border: 1px solid var(--line); border-radius: 1rem;
  padding: .15rem .8rem .15rem .5rem; }
article { display: grid; grid-template-columns: minmax(0, 1fr) minmax(0, 31rem); gap: 1.5rem;
  margin: .8rem 0; padding: .9rem 1rem; background: var(--card); border: 1px solid var(--line);
  border-left: 4px solid var(--tone); border-radius: 6px; break-inside: avoid; }
@media (max-width: 56rem) { article { grid-template-columns: minmax(0, 1fr); gap: .6rem; } }
body:has(#error:not(:checked)) article.error, body:has(#warning:not(:checked)) article.warning,
body:has(#note:not(:checked)) article.note { display: none; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .6rem; text-align: left; border-bottom: 1px solid var(--line);
  overflow-wrap: break-word; }
th { font-weight: 500; } .number { text-align: right; white-space: nowrap; }
#files { width: 100%; background: var(--card); font-size: 14px; }
#files td { overflow-wrap: anywhere; }
figure { margin: 0; } figcaption { margin-bottom: .3rem; }
.grid { width: 100%; font-size: 12px; }
.grid th, .grid td { border: 1px solid var(--line); padding: .15rem .3rem; height: 1.6rem;
  overflow: hidden; text-overflow: ellipsis; white-space: nowrap; min-width: 2.6rem; }
.grid th { background: var(--page); text-align: center; }
.grid td:not(.number) { max-width: 6.5rem; }
.marked { background: color-mix(in srgb, var(--tone) 14%, transparent); }
.focus { outline: 2px solid var(--tone); outline-offset: -2px; font-weight: 600; }
"""


def _text(item: Item) -> str:
    return escape(spelled(item))


def _row(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>"


def _table(table: Table) -> str:
    markup = f'<div class="scroll">{as_html([table])}</div>'
    if len(table.rows) <= _OPEN_DETAILS:
        return markup
    return (
        f"<details><summary>{len(table.rows) + table.left_out:,} rows</summary>{markup}</details>"
    )


def _grid(excerpt: Excerpt) -> str:
    def cell(place: tuple[int, int], text: str) -> str:
        kinds = {"number": excerpt.numeric, "marked": excerpt.marked, "focus": {excerpt.focus}}
        classes = " ".join(kind for kind, places in kinds.items() if place in places)
        return f'<td class="{classes}" title="{_text(text)}">{_text(text)}</td>'

    rows = [_row(f"<th>{letters}</th>" for letters in ("", *excerpt.columns))]
    for i, line in enumerate(excerpt.rows):
        cells = (cell((i, j), text) for j, text in enumerate(line))
        rows.append(_row([f"<th>{excerpt.top + i}</th>", *cells]))
    return f'<table class="grid">{"".join(rows)}</table>'


def _finding(finding: Finding) -> Iterator[str]:
    yield f'<article class="{finding.severity}"><div>'
    yield f"<h3>{_text(finding.place or 'The workbook')}</h3>"
    yield f'<p class="dim"><span class="badge">{finding.severity.capitalize()}</span> · '
    yield f'<code title="{_text(RULES[finding.rule].summary)}">{finding.rule}</code></p>'
    yield f"<p>{_text(finding.message)}</p>"
    if finding.details:
        yield _table(finding.table(_MOST_DETAILS))
    yield f"<p><strong>Next:</strong> {_text(finding.next_step)}</p></div>"
    if finding.excerpt:
        address = (finding.cell or "").rpartition("!")[2]
        yield f'<figure><figcaption><code><span class="dim">{address}</span> '
        yield f"{_text((finding.formula or '')[:300])}</code></figcaption>"
        yield f'<div class="scroll">{_grid(finding.excerpt)}</div></figure>'
    yield "</article>"


def _name(result: VerifyResult | Failure) -> str:
    return _text(str(result.file or "Workbook"))


def _tone(result: VerifyResult | Failure) -> str:
    if isinstance(result, Failure):
        return "error"
    return result.findings[0].severity if result.status == "findings" else "clean"


def _verdict(result: VerifyResult | Failure) -> tuple[str, str]:
    failed = isinstance(result, Failure)
    word = "Not read" if failed else result.status.capitalize()
    summary = result.message if isinstance(result, Failure) else result.summary
    return f'<span class="badge {_tone(result)}">{word}</span>', _text(summary)


def _account(result: VerifyResult) -> Iterator[str]:
    for finding in result.findings:
        yield from _finding(finding)
    for title, entries in (("Not checked", result.unchecked), ("Confirmed", result.confirmed)):
        if entries:
            items = "".join(f"<li>{_text(str(entry))}</li>" for entry in entries)
            yield f"<h4>{title}</h4><ul>{items}</ul>"
    if result.passed:
        yield f"<details><summary>{counted(len(result.passed), 'rule')} passed</summary>"
        yield f"<p><code>{', '.join(result.passed)}</code></p></details>"


def _filters(findings: Sequence[Finding]) -> Iterator[str]:
    yield '<nav aria-label="Show findings">'
    for severity in Severity:
        if alike := [finding for finding in findings if finding.severity is severity]:
            yield f'<label class="badge {severity}"><input type="checkbox" id="{severity}" checked>'
            yield f" {tally(alike)}</label>"
    yield "</nav>"


def _body(results: Sequence[VerifyResult | Failure], title: str) -> Iterator[str]:
    findings = [
        f for result in results if isinstance(result, VerifyResult) for f in result.findings
    ]
    yield f'<p class="dim">sheetsolve verify</p><h1>{title}</h1>'
    if len(results) == 1:
        yield f"<p>{' '.join(_verdict(results[0]))}</p>"
    yield from _filters(findings)
    results = sorted(results, key=lambda result: [*Severity, "clean"].index(_tone(result)))
    if len(results) > 1:
        yield '<table id="files"><tr><th>File</th><th>Status</th><th>Result</th></tr>'
        for i, result in enumerate(results):
            cells = f'<a href="#file-{i}">{_name(result)}</a>', *_verdict(result)
            yield _row(f"<td>{cell}</td>" for cell in cells)
        yield "</table>"
    for i, result in enumerate(results):
        yield f'<section id="file-{i}">'
        if len(results) > 1:
            yield f"<h2>{_name(result)}</h2><p>{' '.join(_verdict(result))}</p>"
        if isinstance(result, VerifyResult):
            yield from _account(result)
        yield "</section>"


def page(results: Sequence[VerifyResult | Failure]) -> bytes:
    title = _name(results[0]) if len(results) == 1 else counted(len(results), "workbook")
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        f"<title>{title} · sheetsolve verify</title><style>{_STYLE}</style></head><body>",
        *_body(results, title),
        "</body></html>",
    ]
    return "\n".join(lines).encode(errors="replace")
