"""`verify`'s results as JUnit XML: a suite for each workbook, and a case for each outcome."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sheetsolve.results.base import Failure
from sheetsolve.results.parts import printable, spelled
from sheetsolve.results.verify import Finding, VerifyResult

_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def _text(text: str) -> str:
    """Without the characters that XML cannot hold, though a cell can."""
    return "".join(c if c.isprintable() else " " for c in printable(text))


def _case(suite: Element, rule: str, cell: str | None = None) -> Element:
    name = _text(f"{rule} {cell}" if cell else rule)
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)


def _account(finding: Finding) -> str:
    lines = [f"{finding.severity}: {finding.place}", finding.message, f"Next: {finding.next_step}"]
    if finding.details:
        table = finding.table(25)
        lines += [" | ".join(map(spelled, row)) for row in (table.headers, *table.rows)]
        if table.left_out:
            lines.append(f"… and {table.left_out:,} more")
    return "\n".join(map(_text, lines))


def _fill(suite: Element, result: VerifyResult) -> None:
    for finding in result.findings:
        case, message = _case(suite, finding.rule, finding.cell), _text(finding.message)
        if result.fails(finding):
            outcome = SubElement(case, "failure", message=message, type=str(finding.severity))
        else:
            outcome = SubElement(case, "system-out")
        outcome.text = _account(finding)
    for entry in result.unchecked:
        SubElement(_case(suite, entry.rule, entry.cell), "skipped", message=_text(str(entry)))
    for rule in result.passed:
        _case(suite, rule)


def document(results: Sequence[VerifyResult | Failure]) -> bytes:
    root = Element("testsuites", name="sheetsolve verify")
    for result in results:
        suite = SubElement(root, "testsuite", name=_text(str(result.file or "workbook")))
        if isinstance(result, Failure):
            SubElement(_case(suite, "read"), "error", message=_text(result.message))
        else:
            _fill(suite, result)
    for element in (root, *root):
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    content: bytes = tostring(root, "utf-8", xml_declaration=True)
    return content
