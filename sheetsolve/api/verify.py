"""Checking whether workbooks can be trusted. They are only read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from sheetsolve.api.many import OnFile, on_files
from sheetsolve.api.recalc import check_choice
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.conversion import foreign_format
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import PathLike, naming, read_file
from sheetsolve.files.tables import table_path
from sheetsolve.files.writing import most_private, write
from sheetsolve.model.saved import sheets_with_models
from sheetsolve.results.base import Failure, Status
from sheetsolve.results.verify import NOTE, RULES, Severity, VerifyBatch, VerifyResult
from sheetsolve.verifying import (
    copies,
    expectations,
    fits,
    opinion,
    ranges,
    signs,
    solver_model,
    values,
    versions,
)
from sheetsolve.verifying import html as html_report
from sheetsolve.verifying import junit as junit_report
from sheetsolve.verifying.audit import Audit

FailOn = Literal["error", "warning", "note", "never"]


def _listed(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _ignored(given: str | Sequence[str]) -> list[str]:
    rules = [rule.strip() for text in _listed(given) for rule in text.split(",")]
    for rule in rules:
        if rule not in RULES:
            (nearest,) = get_close_matches(rule, RULES, 1, 0)
            raise SheetsolveError(
                f"there is no rule {rule!r}. The nearest is {nearest}; verify --help lists them."
            )
    return rules


def _check_request(options: Mapping[str, Any]) -> None:
    _ignored(options.get("ignore", ()))
    check_choice("severity", options.get("fail_on", "never"), (*Severity, "never"))
    if not options.get("time_limit", 1) > 0:
        raise SheetsolveError("the time limit must be more than 0 seconds.")


def _report_paths(html: PathLike | None, junit: PathLike | None) -> dict[str, Path]:
    """The endings are required, so that a slip cannot put a report over a workbook."""
    paths = {}
    for kind, name, endings in (("html", html, (".html", ".htm")), ("junit", junit, (".xml",))):
        if name is not None:
            paths[kind] = Path(name)
            if paths[kind].suffix.lower() not in endings:
                raise SheetsolveError(f"--{kind} needs a name ending in {endings[0]}, not {name}.")
    return paths


def _write_reports(paths: Mapping[str, Path], results: Sequence[VerifyResult | Failure]) -> None:
    for kind, path in paths.items():
        content = (html_report.page if kind == "html" else junit_report.document)(results)
        write(path, content, most_private(result.file for result in results))


def _second_opinion(audit: Audit, document: Document) -> None:
    from sheetsolve.api import formulas_engine

    try:
        opinion.check(audit, *formulas_engine.opinion(document))
    except SheetsolveError as error:
        reason = error.message.rpartition(". ")[0]
        audit.leave("second-opinion", None, f"There is no second opinion: {reason}.")


def _what_if(
    audit: Audit, document: Document, sheet: int, changes: Mapping[str, Any], expect: Sequence[str]
) -> None:
    when = "With the inputs set, " * bool(changes)
    if changes:
        known = values.erring(audit)
        document.set(changes, sheet)
        audit.calculator.calculate()
        values.errors(audit, known, when)
    expectations.check(audit, expect, sheet, when)


def verify(
    book: BookLike,
    *,
    expect: str | Sequence[str] = (),
    set: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    against: BookLike | None = None,
    second_opinion: bool = False,
    ignore: str | Sequence[str] = (),
    fail_on: FailOn = "warning",
    time_limit: float = 10.0,
    html: PathLike | None = None,
    junit: PathLike | None = None,
) -> VerifyResult:
    """Look for faults in a workbook's values, Solver models, fits and formulas.

    The workbook is checked as it was saved. Then `set` changes inputs, and each assertion in
    `expect` is tested; their addresses are on `sheet`. `ignore` names rules to switch off, and
    `time_limit` is the seconds allowed for solving each model. `html` and `junit` name reports.
    """
    _check_request({"ignore": ignore, "fail_on": fail_on, "time_limit": time_limit})
    paths = _report_paths(html, junit)
    document = Document(book, sheet, by_shape=False)
    with naming(document.path):
        audit = Audit(document.calculator, _ignored(ignore))
        values.check(audit)
        if foreign_format(document.content):
            reason = "The file was read through LibreOffice, which may have recalculated it."
            audit.leave("stale-value", None, reason)
        if second_opinion and audit.wants("second-opinion"):
            _second_opinion(audit, document)
        if against is not None:
            other = Document(against, by_shape=False)
            name = other.path.name if other.path else "the other version"
            versions.check(audit, other.calculator, name)
        fits.check(audit, solver_model.check(audit, time_limit), time_limit)
        for family in (ranges, copies, signs):
            family.check(audit)
        modelled = sheets_with_models(document.calculator.book)
        home = modelled[0] if sheet is None and len(modelled) == 1 else document.sheet
        _what_if(audit, document, home, set or {}, _listed(expect))
    order = list(RULES)
    findings = sorted(audit.findings, key=lambda f: (f.severity.rank, order.index(f.rule)))
    serious = any(finding.severity is not NOTE or fail_on == NOTE for finding in findings)
    result = VerifyResult(
        Status.FINDINGS if serious else Status.CLEAN,
        tuple(findings),
        tuple(audit.unchecked),
        audit.passed,
        tuple(audit.confirmed),
        formulas=len(audit.formula_cells),
        fail_on=None if fail_on == "never" else Severity(fail_on),
        file=document.path,
    )
    _write_reports(paths, [result])
    return replace(result, reports=tuple(paths.values()))


def verify_many(
    books: PathLike | Iterable[PathLike],
    *,
    html: PathLike | None = None,
    junit: PathLike | None = None,
    jobs: int | None = None,
    file_time_limit: float | None = None,
    progress: OnFile | None = None,
    **options: Any,
) -> VerifyBatch:
    """`verify`, with its options, on files, folders and patterns. Each report covers them all."""
    _check_request(options)
    paths = _report_paths(html, junit)
    if isinstance(against := options.get("against"), str | os.PathLike):
        table_path(options.get("table"), [against])
        with naming(against):
            options["against"] = read_file(Path(against))  # a worker may be on another machine
    batch = on_files("verify:verify", books, jobs, file_time_limit, progress, options)
    _write_reports(paths, batch.files)
    return VerifyBatch(batch.status, batch.files, batch.table, tuple(paths.values()))
