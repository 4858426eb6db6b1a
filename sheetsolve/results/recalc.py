"""The result of recalculating a workbook."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sheetsolve.results.base import Record, Result, Status
from sheetsolve.results.parts import Headline, Part, counted, written


@dataclass(frozen=True)
class Uncomputed(Record):
    cell: str
    reason: str


@dataclass(frozen=True)
class RecalcResult(Result):
    formulas: int  # cells
    changed: int  # of those, how many now differ from the file's cached value
    errors: int  # how many hold an error value
    uncomputed: tuple[Uncomputed, ...]
    notices: tuple[str, ...]
    file: Path | None
    output: Path | None

    @property
    def ok(self) -> bool:
        return self.status is Status.DONE

    @property
    def brief(self) -> str:
        text = f"{counted(self.formulas, 'formula')}, {self.changed:,} with a new value"
        if self.errors:
            text += f", {self.errors:,} with an error value"
        if self.uncomputed:
            first = self.uncomputed[0]
            text += f"; {first.cell} {first.reason}"
        return text

    def parts(self) -> Iterator[Part]:
        yield Headline(self.status, self.brief)
        yield written(self.output)
