"""The methods of depreciation that the `formulas` package gets wrong."""

import numpy as np

from sheetsolve.cells.interruptions import Gap
from sheetsolve.functions.declare import each
from sheetsolve.functions.library.calendars import (
    days_between,
    is_date,
    month_and_day,
    year_length,
)
from sheetsolve.functions.library.checks import require
from sheetsolve.graph.nodes import Form

MOST_PERIODS = 100_000


@each("VDB", "number number number number number number~2 logical=FALSE", Form.UNKNOWN)
def variable_declining(
    cost: float, salvage: float, life: float, start: float, end: float, factor: float, stays: bool
) -> float:
    require(min(cost, salvage, factor) >= 0 and 0 <= start <= end <= life and life > 0)
    if end > MOST_PERIODS or salvage > cost:
        raise Gap("calls VDB with a salvage value above the cost, or with too many periods")
    left, charged = cost, 0.0
    for period in range(int(np.ceil(end))):
        charge = min(left * factor / life, left - salvage)
        if not stays:
            charge = max(charge, (left - salvage) / (life - period))
        charged += charge * max(min(end, period + 1) - max(start, period), 0)
        left -= charge
    return charged


@each("AMORLINC", "number integer integer number number number integer=0", Form.UNKNOWN)
def prorated_linear(
    cost: float, bought: int, first: int, salvage: float, period: float, rate: float, basis: int
) -> float:
    require(is_date(bought) and is_date(first) and bought <= first and basis in (0, 1, 3, 4))
    require(0 <= salvage <= cost and cost > 0 and period >= 0 and rate > 0)
    if period % 1:
        raise Gap("calls AMORLINC with a fractional period, for which engines disagree")
    dates = np.array([bought, first])
    if basis in (1, 3):
        # A 29 February counts as the 28th.
        month, day = month_and_day(dates)
        dates -= (month % 12 == 1) & (day == 29)
    years = days_between(dates[0], dates[1], basis) / year_length(bought, bought, basis)
    yearly = cost * rate
    initial = min(yearly * (years or 1), cost - salvage)
    if period == 0:
        return float(initial)
    return float(np.clip(cost - salvage - initial - (period - 1) * yearly, 0, yearly))
