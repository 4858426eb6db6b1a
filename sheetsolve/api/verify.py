"""Checking whether workbooks can be trusted. They are only read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from sheetsolve.api.many import on_files
from sheetsolve.api.options.declarations import AuditOptions, VerifyManyOptions, VerifyOptions
from sheetsolve.api.options.option import checked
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


def _write_reports(
    options: VerifyOptions, results: Sequence[VerifyResult | Failure]
) -> tuple[Path, ...]:
    written = []
    reports = (options["html"], html_report.page), (options["junit"], junit_report.document)
    for name, content in reports:
        if name is not None:
            write(Path(name), content(results), most_private(result.file for result in results))
            written.append(Path(name))
    return tuple(written)


def _second_opinion(audit: Audit, document: Document) -> None:
    from sheetsolve.files import formulas_engine

    try:
        opinion.check(audit, *formulas_engine.opinion(document))
    except SheetsolveError as error:
        reason = error.message.rpartition(". ")[0]
        audit.leave("second-opinion", None, f"There is no second opinion: {reason}.")


def _what_if(
    audit: Audit, document: Document, sheet: int, changes: Mapping[str, Any], expect: Sequence[str]
) -> None:
    when = "With the inputs set, " if changes else ""
    if changes:
        known = values.erring(audit)
        document.set(changes, sheet)
        audit.calculator.calculate()
        values.errors(audit, known, when)
    expectations.check(audit, expect, sheet, when)


def verify(book: BookLike, **options: Unpack[VerifyOptions]) -> VerifyResult:
    """Look for faults in a workbook's values, Solver models, fits and formulas.

    The workbook is checked as it was saved. Then `set` changes inputs, and each assertion in
    `expect` is tested; their addresses are on `sheet`. `ignore` names rules to switch off, and
    `time_limit` is the seconds allowed for solving each model. `html` and `junit` name reports.
    """
    options = checked(VerifyOptions, options)
    sheet, fail_on, time_limit = options["sheet"], options["fail_on"], options["time_limit"]
    document = Document(book, sheet, by_shape=False)
    with naming(document.path):
        audit = Audit(document.calculator, options["ignore"])
        values.check(audit)
        if foreign_format(document.content):
            reason = "The file was read through LibreOffice, which may have recalculated it."
            audit.leave("stale-value", None, reason)
        if options["second_opinion"] and audit.wants("second-opinion"):
            _second_opinion(audit, document)
        if options["against"] is not None:
            other = Document(options["against"], by_shape=False)
            name = other.path.name if other.path else "the other version"
            versions.check(audit, other.calculator, name)
        fits.check(audit, solver_model.check(audit, time_limit), time_limit)
        for family in (ranges, copies, signs):
            family.check(audit)
        modelled = sheets_with_models(document.calculator.book)
        home = modelled[0] if sheet is None and len(modelled) == 1 else document.sheet
        _what_if(audit, document, home, options["set"] or {}, options["expect"])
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
    return replace(result, reports=_write_reports(options, [result]))


def verify_many(
    books: PathLike | Iterable[PathLike], **options: Unpack[VerifyManyOptions]
) -> VerifyBatch:
    """`verify`, with its options, on files, folders and patterns. Each report covers them all."""
    options = checked(VerifyManyOptions, options)
    if isinstance(against := options["against"], str | os.PathLike):
        table_path(options["table"], [against])
        with naming(against):
            options["against"] = read_file(Path(against))  # a worker may be on another machine
    batch = on_files("verify", AuditOptions, None, books, options)
    return VerifyBatch(batch.status, batch.files, batch.table, _write_reports(options, batch.files))
