"""How a sheet of our own falls onto paper, be that A4 or Letter."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sheetsolve.cells.address import Area

ROW_HEIGHT = 15
# In points, within the margins: Letter's width and height, and A4's width.
_WIDTH, _HEIGHT, _NARROWER = 525, 690, 495
_LEAST_SCALE = 0.68
_SQUEEZED_SCALE = 0.62  # to save a second page
_MOST_BREAKS = 1000  # Excel's limit is 1,026


@dataclass(frozen=True)
class Printing:
    area: Area
    landscape: bool
    pages_across: int
    pages_down: int  # 0 for as many as it takes
    breaks: Sequence[int]  # each is the last row of a page
    repeated: tuple[int, int] | None = None  # the first and last row of a long table's header

    @classmethod
    def of(
        cls, area: Area, widths: Iterable[float], heights: Mapping[int, float], starts: list[int]
    ) -> "Printing":
        """A part, which runs from one of `starts` to the next, is kept on one page if it fits."""
        width = sum(0.75 * (7 * characters + 5) for characters in widths)
        landscape = _WIDTH / width < _LEAST_SCALE
        across, down = (_HEIGHT, _NARROWER) if landscape else (_WIDTH, _HEIGHT)
        pages = math.ceil(_SQUEEZED_SCALE * width / across)
        room = down / min(pages * across / width, 1)
        total = sum(heights.values()) + ROW_HEIGHT * (area.bottom - len(heights))
        if pages == 1 and down / total >= _SQUEEZED_SCALE:
            return cls(area, landscape, 1, 1, ())
        breaks, used = [], 0.0
        tops = sorted({1, *(row for row in starts if row <= area.bottom)})
        for top, stop in zip(tops, [*tops[1:], area.bottom + 1]):
            own = sum(heights.get(row, ROW_HEIGHT) for row in range(top, stop))
            if used and used + own - ROW_HEIGHT > room and (own <= room or used > 0.8 * room):
                breaks.append(top - 1)
                used = 0.0
            used += own
            used = used % room if own > room else used
        return cls(area, landscape, pages, 0, breaks[:_MOST_BREAKS])

    def names(self, sheet: str) -> dict[str, str]:
        """`sheet` is quoted."""
        names = {"_xlnm.Print_Area": f"{sheet}!{self.area.spelled('$')}"}
        if self.repeated:
            names["_xlnm.Print_Titles"] = "{}!${}:${}".format(sheet, *self.repeated)
        return names


def page_xml(printing: Printing | None) -> str:
    margins = (
        '<pageMargins left="0.6" right="0.6" top="0.6" bottom="0.7" header="0.3" footer="0.3"/>'
    )
    if printing is None:
        return margins + '<pageSetup fitToHeight="0"/>'
    rows, way = printing.breaks, "landscape" if printing.landscape else "portrait"
    breaks = "".join(f'<brk id="{row}" max="16383" man="1"/>' for row in rows)
    counts = f'count="{len(rows)}" manualBreakCount="{len(rows)}"'
    return (
        f'{margins}<pageSetup fitToWidth="{printing.pages_across}" '
        f'fitToHeight="{printing.pages_down}" '
        f'orientation="{way}"/><headerFooter><oddFooter>&amp;L&amp;F: &amp;A&amp;R&amp;P'
        f"</oddFooter></headerFooter>{breaks and f'<rowBreaks {counts}>{breaks}</rowBreaks>'}"
    )
