"""Dates against Python's calendar, and bonds against results published from Excel."""

import random
from datetime import date, timedelta

import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from sheets import author, calculated, column, grid, value


def in_system(cells, date1904):
    book = author(cells)
    if date1904:
        book.epoch = CALENDAR_MAC_1904
    return calculated(book)


def serial(day, date1904=False):
    return (day - (date(1904, 1, 1) if date1904 else date(1899, 12, 30))).days


@pytest.mark.parametrize("date1904", [False, True])
def test_parts_of_a_date(date1904):
    draw = random.Random(1)
    days = [date(1904, 1, 1) + timedelta(draw.randrange(80_000)) for _ in range(400)]
    days += [date(2020, 12, 28) + timedelta(i) for i in range(8)] + [date(9999, 12, 31)]
    formulas = ["YEAR(A{r})", "MONTH(A{r})", "DAY(A{r})", "WEEKDAY(A{r},2)", "ISOWEEKNUM(A{r})"]
    formulas += ["DATE(B{r},C{r},D{r})", 'TEXT(A{r},"yyyy-mm-dd")', "DATEVALUE(H{r})"]
    cells = {f"{c}1:{c}{len(days)}": "=" + formula for c, formula in zip("BCDEFGHI", formulas)}
    cells["A1"] = [serial(day, date1904) + 0.75 for day in days]
    assert grid(in_system(cells, date1904), f"B1:I{len(days)}") == [
        [d.year, d.month, d.day, d.isoweekday(), d.isocalendar().week, n, d.isoformat(), n]
        for d, n in ((day, serial(day, date1904)) for day in days)
    ]


@pytest.mark.parametrize("date1904", [False, True])
def test_working_days_against_counting(date1904):
    holidays = [date(2024, 1, 1), date(2024, 1, 6), date(2024, 1, 10)]
    window = [date(2023, 12, 1) + timedelta(i) for i in range(80)]
    working = [day for day in window if day.weekday() not in (4, 5) and day not in holidays]
    rows, expected = [], []
    for start in window[28:42]:
        for steps in (-6, -1, 1, 5):
            ahead = [day for day in working if (day - start).days * steps > 0]
            end = ahead[steps - (steps > 0)]
            rows.append([serial(start, date1904), steps])
            count = sum(min(start, end) <= day <= max(start, end) for day in working)
            expected.append([serial(end, date1904), count if steps > 0 else -count])
    cells = {
        "A1": rows,
        "C1:C56": "=WORKDAY.INTL(A{r},B{r},7,$F:$F)",
        "D1:D56": '=NETWORKDAYS.INTL(A{r},C{r},"0000110",$F$1:$F$9)',
        "F1": [serial(day, date1904) for day in holidays],
    }
    assert grid(in_system(cells, date1904), "C1:D56") == expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("DATE(1900,2,29)", 60),
        ("DATE(1900,3,1)-DATE(1900,2,28)", 2),
        ("MONTH(60)*100+DAY(60)", 229),
        ("YEAR(0)+MONTH(0)+DAY(0)", 1901),
        ("WEEKDAY(1)", 1),
        ("DATE(108,14,-15)", serial(date(2009, 1, 16))),
        ("DATE(10000,1,1)", "#NUM!"),
        ("DATE(2000,1E300,1)", "#NUM!"),
        ("YEAR(-0.5)", "#NUM!"),
        ('YEAR("5 July 2023")', 2023),
        ('YEAR("soon")', "#VALUE!"),
        ("TIME(27,0,0)", 0.125),
        ("TIME(0,-1,0)", "#NUM!"),
        ("HOUR(0.78125)*100+MINUTE(0.78125)", 1845),
        ("SECOND(TIME(16,48,18))", 18),
        ('TIMEVALUE("22-Aug-2011 6:00 PM")', 0.75),
        ("DATEVALUE(40000)", "#VALUE!"),
        ("EDATE(DATE(2011,1,31),1)", serial(date(2011, 2, 28))),
        ("EOMONTH(DATE(2011,1,1),-3)", serial(date(2010, 10, 31))),
        ("WEEKNUM(DATE(2012,3,9))*100+WEEKNUM(DATE(2012,3,9),2)", 1011),
        ("WEEKDAY(5,4)", "#NUM!"),
        ('DAYS("15-MAR-2021","1-FEB-2021")', 42),
        ("DAYS360(DATE(2011,1,1),DATE(2011,12,31))", 360),
        ("DAYS360(DATE(2011,1,1),DATE(2011,12,31),TRUE)", 359),
        ("DAYS360(DATE(2011,2,28),DATE(2011,3,31))", 30),
        ('DATEDIF(DATE(2001,6,1),DATE(2002,8,15),"YD")', 75),
        ('DATEDIF(DATE(2001,6,20),DATE(2003,6,19),"y")', 1),
        ('DATEDIF(2,1,"D")', "#NUM!"),
        ("YEARFRAC(DATE(2012,1,1),DATE(2012,7,30))", 209 / 360),
        ("YEARFRAC(DATE(2012,7,30),DATE(2012,1,1),1)", 211 / 366),
        ("YEARFRAC(DATE(2007,11,14),DATE(2008,2,22),1)", 100 / 365),
        ("YEARFRAC(DATE(2007,2,28),DATE(2008,2,29))", 1),
        ("YEARFRAC(1,2,5)", "#NUM!"),
        ("WORKDAY(DATE(2008,10,1),151)", serial(date(2009, 4, 30))),
        ("WORKDAY(DATE(2024,1,6),0)", serial(date(2024, 1, 6))),
        ("WORKDAY(1,1E300)", "#NUM!"),
        ('WORKDAY.INTL(1,1,"1111111")', "#VALUE!"),
        ('NETWORKDAYS.INTL(1,9,"1111111")', 0),
        ("NETWORKDAYS.INTL(1,9,8)", "#NUM!"),
        ('NETWORKDAYS(1,9,"x")', "#VALUE!"),
    ],
)
def test_function(formula, expected):
    assert value(formula) == expected


@pytest.mark.parametrize("date1904", [False, True])
def test_today(date1904):
    before = serial(date.today(), date1904)
    today, now = column(in_system({"A1": ["=TODAY()", "=NOW()"]}, date1904), "A1:A2")
    assert before <= today <= now < serial(date.today(), date1904) + 1


def test_dates_in_a_recurrence():
    cells = {"A1": "=DATE(2020,1,15)", "A2:A49": "=EDATE(A{p},1)"}
    assert column(in_system(cells, True), "A49") == [serial(date(2024, 1, 15), True)]


# Dates are written y-m-d. The answers are as precise as their sources print them.
SECURITIES = [
    # Microsoft's worked examples.
    ("PRICE", "2008-2-15 2017-11-15 0.0575 0.065 100 2 0", "94.63436"),
    ("YIELD", "2008-2-15 2016-11-15 0.0575 95.04287 100 2 0", "0.065000"),
    ("DURATION", "2018-7-1 2048-1-1 0.08 0.09 2 1", "10.9191453"),
    ("MDURATION", "2008-1-1 2016-1-1 0.08 0.09 2 1", "5.736"),
    ("COUPDAYBS", "2011-1-25 2011-11-15 2 1", "71"),
    ("COUPDAYS", "2011-1-25 2011-11-15 2 1", "181"),
    ("COUPDAYSNC", "2011-1-25 2011-11-15 2 1", "110"),
    ("COUPNUM", "2007-1-25 2008-11-15 2 1", "4"),
    ("ACCRINT", "2008-3-1 2008-8-31 2008-5-1 0.1 1000 2 0", "16.666667"),
    ("ACCRINTM", "2008-4-1 2008-6-15 0.1 1000 3", "20.54794521"),
    ("PRICEMAT", "2008-2-15 2008-4-13 2007-11-11 0.061 0.061 0", "99.98"),
    ("YIELDMAT", "2008-3-15 2008-11-3 2007-11-8 0.0625 100.0123 0", "0.060954"),
    ("YIELDDISC", "2008-2-16 2008-3-1 99.795 100 2", "0.052823"),
    ("ODDLYIELD", "2008-4-20 2008-6-15 2007-12-24 0.0375 99.875 100 2 0", "0.04519"),
    ("ODDFPRICE", "2008-11-11 2021-3-1 2008-10-15 2009-3-1 0.0785 0.0625 100 2 1", "113.60"),
    ("ODDFYIELD", "2008-11-11 2021-3-1 2008-10-15 2009-3-1 0.0575 84.5 100 2 0", "0.0772"),
    ("TBILLEQ", "2008-3-31 2008-6-1 0.0914", "0.094151"),
    ("TBILLPRICE", "2008-3-31 2008-6-1 0.09", "98.45"),
    ("TBILLYIELD", "2008-3-31 2008-6-1 98.45", "0.0914"),
    ("AMORLINC", "2400 2008-8-19 2008-12-31 300 1 0.15 1", "360"),
    # Excel's results where LibreOffice's differ, from the ExcelFinancialFunctions library's docs.
    ("PRICE", "1980-2-15 2000-2-28 0.07 0.1 100 1 2", "74.442516"),
    ("DURATION", "1980-2-15 2000-2-28 100 0.03 1 2", "8.949173"),
    ("MDURATION", "1980-2-15 2000-2-28 100 0.03 2 2", "8.860247"),
    ("COUPDAYSNC", "1980-2-15 2000-2-28 1 0", "13"),
    ("ACCRINT", "1990-3-4 1993-3-31 1992-3-4 0.07 10000 2 0", "1401.944444"),
    ("ACCRINT", "1990-3-4 1993-3-31 1992-3-4 0.07 10000 2 1", "1398.076923"),
    ("ACCRINT", "1990-3-4 1993-3-31 1992-3-4 0.07 10000 2 2", "1394.166667"),
    ("ACCRINT", "1990-3-4 1993-3-31 1992-3-4 0.07 10000 2 3", "1399.041096"),
    ("ACCRINTM", "1990-3-4 2010-6-5 0.1 12030.34 1", "24367.7909"),
    ("DISC", "2003-2-14 2004-3-31 23 100 1", "0.684757"),
    ("PRICEDISC", "1980-2-15 2000-2-28 0.01 100 1", "79.966367"),
    ("INTRATE", "1980-2-15 1980-5-4 23 130 0", "21.199780"),
    ("RECEIVED", "1980-2-15 2000-2-28 200 0.01 1", "250.105148"),
    ("ODDLPRICE", "1999-2-28 2000-2-28 1998-2-28 0.07 0.03 130 2 2", "132.8058252"),
    ("ODDLYIELD", "1990-6-1 1995-12-31 1990-1-1 0.002 103 100 4 1", "-0.00327563"),
    ("ODDFYIELD", "2008-12-11 2021-4-1 2008-10-15 2009-4-1 0.06 100 100 4 1", "0.059976999"),
    ("AMORLINC", "100 1998-2-28 2000-2-29 10 0 0.07 3", "14.000000"),
]


@pytest.mark.parametrize("date1904", [False, True])
def test_securities(date1904):
    formulas = []
    for name, line, _ in SECURITIES:
        arguments = [f"DATE({a.replace('-', ',')})" if "-" in a else a for a in line.split()]
        formulas.append(f"={name}({','.join(arguments)})")
    found = column(in_system({"A1": formulas}, date1904), f"A1:A{len(formulas)}")
    for (name, _, printed), result in zip(SECURITIES, found):
        assert (name, f"{result:.{len(printed.partition('.')[2])}f}") == (name, printed)


def test_a_coupon_on_the_30th_stays_there_after_february():
    assert value("COUPPCD(DATE(2011,9,14),DATE(2012,8,30),2)") == serial(date(2011, 8, 30))


def test_the_last_period_earns_simple_interest():
    terms = "DATE(2020,4,1),DATE(2020,7,1),0.06,{},100,2"
    price = 103 / (1 + 0.04 / 2) - 1.5
    assert value(f"PRICE({terms.format(0.08)})") == pytest.approx(price)
    assert value(f"YIELD({terms.format(price)})") == pytest.approx(0.08)


@pytest.mark.parametrize(
    "formula",
    ["WEEKNUM(A{r},B{r})", "NETWORKDAYS.INTL(A{r},40100,B{r},A$1)", "COUPNCD(A{r},41000,B{r})"],
)
def test_a_block_gives_what_its_cells_give(formula):
    cells = {"A1": [[40000, 1], [40003.5, 2], [-1, 1], ["x", 4], [None, 11], [40001, "=NA()"]]}
    together = column(calculated({**cells, "C1:C6": "=" + formula}), "C1:C6")
    assert together == [value(formula.format(r=row), cells) for row in range(1, 7)]
