"""Native scatter charts, drawn from cells of the sheet that they stand on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

from sheetsolve.cells.address import Area, quoted
from sheetsolve.xlsx.axes import Scale, Span, plain_code, scale
from sheetsolve.xlsx.own_formats import OwnFormats
from sheetsolve.xlsx.package import clipped, escape

_GREY, _PALE = "595959", "E3E6EA"
_LONGEST_TITLE = 255

_Lookup = Callable[[int, int], object]


class Stroke(Enum):
    """A line's width in EMU, and its dashes."""

    LINE = 22225, "solid"
    THIN = 9525, "solid"
    DASHED = 9525, "dash"


@dataclass(frozen=True)
class Series:
    name: str
    x: Area
    y: Area
    colour: str
    stroke: Stroke | None = None  # None for markers
    listed: bool = True  # in the legend


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    y_title: str
    series: Sequence[Series]
    place: Area
    across: Span | None = None
    up: Span | None = None


def _fill(colour: str) -> str:
    return f'<a:solidFill><a:srgbClr val="{colour}"/></a:solidFill>'


def _line(colour: str, stroke: Stroke = Stroke.THIN) -> str:
    width, dashes = stroke.value
    return f'<c:spPr><a:ln w="{width}">{_fill(colour)}<a:prstDash val="{dashes}"/></a:ln></c:spPr>'


def _words(text: str) -> str:
    return escape(clipped(text, _LONGEST_TITLE))


def _title(text: str, size: int, bold: bool) -> str:
    return (
        "<c:title><c:tx><c:rich><a:bodyPr/><a:p><a:r>"
        f'<a:rPr lang="en-US" sz="{size}" b="{bold:d}">{_fill(_GREY)}</a:rPr>'
        f'<a:t>{_words(text)}</a:t></a:r></a:p></c:rich></c:tx><c:overlay val="0"/></c:title>'
    )


def _numbers(sheet: str, area: Area, number_at: _Lookup) -> str:
    found = (number_at(row, area.left) for row in range(area.top, area.bottom + 1))
    points = "".join(
        f'<c:pt idx="{i}"><c:v>{number}</c:v></c:pt>' for i, number in enumerate(found)
    )
    return (
        f"<c:numRef><c:f>{escape(quoted(sheet))}!{area.spelled('$')}</c:f><c:numCache>"
        f'<c:formatCode>General</c:formatCode><c:ptCount val="{area.height}"/>{points}'
        "</c:numCache></c:numRef>"
    )


def _look(series: Series) -> str:
    if series.stroke:
        return _line(series.colour, series.stroke) + '<c:marker><c:symbol val="none"/></c:marker>'
    return (
        '<c:spPr><a:ln w="19050"><a:noFill/></a:ln></c:spPr><c:marker><c:symbol val="circle"/>'
        f'<c:size val="{6 if series.x.height <= 100 else 3}"/>'
        f"<c:spPr>{_fill(series.colour)}<a:ln><a:noFill/></a:ln></c:spPr></c:marker>"
    )


def _scale(span: Span | None, cells: Area, number_at: _Lookup, formats: OwnFormats) -> Scale:
    if span:
        return scale(span, formats.of(span.like))
    found = (number_at(row, cells.left) for row in range(cells.top, cells.bottom + 1))
    values = [value for value in found if isinstance(value, int | float)] or [0]
    return Scale(plain_code(min(values), max(values)))


def _setting(tag: str, value: float | None) -> str:
    return "" if value is None else f'<c:{tag} val="{value:.15g}"/>'


def _axis(number: int, side: str, title: str, own: Scale, crossing: str) -> str:
    code = escape(own.code).replace('"', "&quot;")
    return (
        f'<c:valAx><c:axId val="{number}"/><c:scaling>{_setting("logBase", 10) * own.logarithmic}'
        f'<c:orientation val="minMax"/>{_setting("max", own.high)}{_setting("min", own.low)}'
        f'</c:scaling><c:delete val="0"/><c:axPos val="{side}"/><c:majorGridlines>{_line(_PALE)}'
        f"</c:majorGridlines>{_title(title, 1000, False)}"
        f'<c:numFmt formatCode="{code}" sourceLinked="0"/><c:majorTickMark val="none"/>'
        f'<c:minorTickMark val="none"/><c:tickLblPos val="low"/>{_line("A6A6A6")}'
        f'<c:crossAx val="{3 - number}"/><c:crosses val="{crossing}"/>'
        f'<c:crossBetween val="midCat"/>{_setting("majorUnit", own.step)}</c:valAx>'
    )


def _legend(series: Sequence[Series]) -> str:
    unlisted = "".join(
        f'<c:legendEntry><c:idx val="{i}"/><c:delete val="1"/></c:legendEntry>'
        for i, one in enumerate(series)
        if not one.listed
    )
    legend = f'<c:legend><c:legendPos val="b"/>{unlisted}<c:overlay val="0"/></c:legend>'
    return legend * (len(series) > 1)


def chart_xml(
    chart: Chart, sheet: str, number_at: _Lookup, formats: OwnFormats, drawing: str
) -> str:
    """`drawing` is the stem of the DrawingML namespaces, which differs in a Strict file."""
    series = "".join(
        f'<c:ser><c:idx val="{i}"/><c:order val="{i}"/><c:tx><c:v>{_words(one.name)}</c:v></c:tx>'
        f"{_look(one)}<c:xVal>{_numbers(sheet, one.x, number_at)}</c:xVal>"
        f'<c:yVal>{_numbers(sheet, one.y, number_at)}</c:yVal><c:smooth val="0"/></c:ser>'
        for i, one in enumerate(chart.series)
    )
    x = _scale(chart.across, chart.series[0].x, number_at, formats)
    y = _scale(chart.up, chart.series[0].y, number_at, formats)
    across = _axis(1, "b", chart.x_title, x, "autoZero")
    up = _axis(2, "l", chart.y_title, y, "min" if x.logarithmic else "autoZero")
    return (
        f'<c:chartSpace xmlns:c="{drawing}/chart" xmlns:a="{drawing}/main">'
        f'<c:roundedCorners val="0"/><c:chart>{_title(chart.title, 1200, True)}'
        '<c:autoTitleDeleted val="0"/><c:plotArea><c:layout/><c:scatterChart>'
        f'<c:scatterStyle val="lineMarker"/><c:varyColors val="0"/>{series}'
        '<c:axId val="1"/><c:axId val="2"/></c:scatterChart>'
        f"{across}{up}</c:plotArea>"
        f'{_legend(chart.series)}<c:plotVisOnly val="0"/>'
        # LibreOffice would otherwise end a short series with a point at zero.
        '<c:dispBlanksAs val="gap"/></c:chart>'
        f"<c:spPr>{_fill('FFFFFF')}<a:ln>{_fill(_PALE)}</a:ln></c:spPr></c:chartSpace>"
    )


def _corner(tag: str, row: int, column: int) -> str:
    return f"<{tag}><col>{column}</col><colOff>0</colOff><row>{row}</row><rowOff>0</rowOff></{tag}>"


def drawing_xml(charts: Sequence[Chart], drawing: str, relationships: str) -> str:
    anchors = "".join(
        f"<twoCellAnchor>{_corner('from', chart.place.top - 1, chart.place.left - 1)}"
        f"{_corner('to', chart.place.bottom, chart.place.right)}"
        f'<graphicFrame macro=""><nvGraphicFramePr><cNvPr id="{i + 1}" name="Chart {i}"/>'
        '<cNvGraphicFramePr/></nvGraphicFramePr><xfrm><a:off x="0" y="0"/><a:ext cx="0" cy="0"/>'
        f'</xfrm><a:graphic><a:graphicData uri="{drawing}/chart"><c:chart r:id="rId{i}"/>'
        "</a:graphicData></a:graphic></graphicFrame><clientData/></twoCellAnchor>"
        for i, chart in enumerate(charts, 1)
    )
    return (
        f'<wsDr xmlns="{drawing}/spreadsheetDrawing" xmlns:a="{drawing}/main" '
        f'xmlns:c="{drawing}/chart" xmlns:r="{relationships}">{anchors}</wsDr>'
    )
