"""Where LibreOffice 7.4 differs from sheetsolve, and why it is not followed.

Most were settled by IronCalc and Formulon, or by the results from Excel that the
ExcelFinancialFunctions library publishes. Neither settles huge arguments or bonds dated 1900.
The bond entries are loose, so tests/functions/test_dates.py pins those functions.
"""

import re

from audit_cases import BLANK

from sheetsolve.cells.values import ErrorValue

DATED = (
    r"(ACCRINTM?|AMORLINC|COUP\w+|M?DURATION|DISC|INTRATE|ODD\w+|PRICE\w*|YIELD\w*|RECEIVED|TBILL\w+"
    r"|DATE\w*|DAY\w*|MONTH|YEAR\w*|EDATE|EOMONTH|\w*WEEK\w+|\w*WORKDAY[\w.]*|HOUR|MINUTE|SECOND)"
)
OF_TEXT = (
    r"(CLEAN|CODE|CONCAT|LE[FN]\w*|RIGHTB?|MIDB?|LOWER|UPPER|PROPER|TRIM|REP\w+|SUBSTITUTE|TEXT\w*"
    r"|UNICODE|\w*VALUE|DECIMAL|(BIN|OCT|HEX)2\w+|IM\w+)"
)
BY_YEARS = r"(ACCRINTM|DISC|INTRATE|PRICEDISC|RECEIVED|PRICEMAT|YIELDMAT)"
DATE = r"DATE\([\d,]+\)"
EARLY = rf'(0|0\.5|2\.7|"2"|TRUE|{BLANK})'


def always(mine, other):
    return True


def we_fail(mine, other):
    return isinstance(mine, ErrorValue)


def it_fails(mine, other):
    return isinstance(other, ErrorValue)


def within(tolerance):
    def close(mine, other):
        numbers = isinstance(mine, float) and isinstance(other, float)
        return numbers and abs(mine - other) <= tolerance * abs(mine)

    return close


def but_for_spaces(mine, other):
    return isinstance(other, str) and str(mine).split() == other.split()


# For each reason: a pattern for the start of the formula, and a test of the two answers.
KNOWN = {
    "LibreOffice has no ODDFPRICE or ODDFYIELD": ("ODDF", it_fails),
    "it reads TRUE as the text 1": (rf"{OF_TEXT}\(.*TRUE", always),
    "it has dates before day 0 and after 9999": (rf"{DATED}\(.*(-1|1E\+10)[,)]", we_fail),
    "it reads a year below 100 as 19xx or 20xx": (rf"DATE\({EARLY},", always),
    "it is a day out before March 1900": (rf"{DATED}\(({DATE},|2400,)*{EARLY}[,)]", always),
    "it fails on an argument past 32 bits": (r".*1E\+10", it_fails),
    "it ignores documented limits": (
        r"BIT|TIME\(.*1E|(UNI)?CHAR|RECEIVED|TBILL|VDB|AMORLINC|\w+MAT\(|DB\(9000,700,6,7,12",
        we_fail,
    ),
    "it refuses an empty cell": (rf"(IM\w+|COMPLEX|FIND|SEARCH|NUMBERV)\w*\(.*{BLANK}", it_fails),
    "it leaves an empty cell out of a product": (rf"IMPRODUCT\({BLANK}", always),
    "it gives the code of an empty text": (rf"CODE\({BLANK}", we_fail),
    "it mixes the suffixes i and j": (r'IM\w+\((?=.*i")(?=.*j")', we_fail),
    "it takes x for the prefix of a numeral": (r'DECIMAL\("x"', we_fail),
    "it takes a field that does not exist": (r"D\w+\(E1:G7,(0|1E)", we_fail),
    "it gives a deviation for no numbers": (r'D(STDEV|VAR)\(E1:G7,(TRUE|"tree")', we_fail),
    "it skips an empty row of criteria": (r"D\w+\(.*J1:J3", always),
    "it takes a numeral for a logical": (r'FIXED\(.*"2"\)|TEXTJOIN\("-","2"', we_fail),
    "it takes TRUE for a weekend code": (r"\w+\.INTL\(.*TRUE", we_fail),
    "it does not truncate": (r"(DAYS|TIME|\w+\.INTL)\(.*(0\.5|2\.7)", always),
    "it refuses a salvage above the cost, and other odd terms": (r"(D?DB|VDB)\(", it_fails),
    "it has no period below 1": (r"DB\(1000000,100000,6,0\.5", always),
    "it refuses loose Roman numerals": ("ARABIC", it_fails),
    "it reverses ROMAN's TRUE and FALSE": (r"ROMAN\(.*(TRUE|FALSE)", always),
    "it refuses to replace past the end": ("REPLACEB", it_fails),
    "it refuses texts among the counts": (r"CHISQ\.TEST\(.*C1:C9", it_fails),
    "it puts PROB's limits in order": (r"PROB\(", lambda mine, other: mine == 0),
    "its approximation has fewer digits": (r"BESSEL|Z\.?TEST|VDB.*1E\+10", within(1e-4)),
    "its normal tail fails far out": (r"Z\.?TEST.*1E\+10", always),
    "its constants for units are older": ("CONVERT", within(2e-3)),
    "its foot-pound and measurement ton are other units": ('CONVERT.*"(flb|MTON)"', always),
    "it counts a bill's days in months of 30": ("TBILL", within(0.04)),
    "it refuses a bill of a whole year": (r"TBILL\w+\(DATE\(2007,2,28\),DATE\(2008,2,28", it_fails),
    "it counts years otherwise on bases 0, 1 and 4": (
        rf"{BY_YEARS}\(.*,(0|1|4|TRUE)\)$",
        within(0.04),
    ),
    "it counts the days to a coupon otherwise in months of 30": (r"COUPDAYSNC.*,[04]\)", always),
    "it counts AMORLINC's leap days otherwise": (r"AMORLINC.*,[13]\)", within(0.05)),
    "it times payments by YEARFRAC, not by coupon period": (
        "ACCRINT\\(|M?DURATION|ODDL",
        within(0.35),
    ),
    "it counts a broken coupon period otherwise, and compounds in the last": (
        r"(PRICE|YIELD)\(",
        within(0.5),
    ),
    "it starts week 1 in December": (r"WEEKNUM\(DATE\(2007,12,31", always),
    "it writes negative dollars with a minus": (r"DOLLAR\(-", always),
    "it reads numbers and separators otherwise": (r"NUMBERVALUE\(.*(0\.5|2\.7)[,)]", always),
    "it drops a bare point, and reads digits in formats": (r'TEXT.*,("#\.##"|0\.5|2\.7)\)', always),
    "it drops the sign in a third section": (r'TEXT\(-12\.5,"\[>100', always),
    "it has no fractions past 32 bits": (r"TEXT\(5551234567.*/", always),
    "it cuts seconds off where Excel rounds": (r'TEXT.*"hh:mm:ss"', always),
    "it pads fractions otherwise": (r"TEXT\(.*/", but_for_spaces),
}


def reason_for(formula, mine, other):
    for reason, (start, test) in KNOWN.items():
        if re.match(start, formula) and test(mine, other):
            return reason
    return None
