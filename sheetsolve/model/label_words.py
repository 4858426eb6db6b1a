"""Telling a name from the other texts that stand beside cells: units, notes and marks."""

import re

_MARKS = " \t\r\n\xa0<>=≤≥≠-–—+*×:;.,_|'\"?→←"
_FILLERS = {"", "n/a", "na", "nan", "n.a", "n.d", "nd", "missing", "null", "tbd", "#n/a"}
_UNNAMED_COLUMN = re.compile(r"Column\d+")  # as Excel heads a table that had no headers
_MONEY = r"[$€£¥₹%‰°#]|usd|eur|gbp|jpy|chf|cad|aud|inr|dollars?|euros?|pounds?|cents?"
_MEASURES = (
    r"[kmcdµμunp]?(?:g|l|m|s|mol|w|wh|j|v|pa|hz)|[kmg]?(?:b|t|n)|gwh?|°[cfk]|deg ?[cf]?|k|h|d|"
    r"(?:sec|min|hr|hour|day|wk|week|mo|month|yr|year|unit|item|piece|pc|ton|tonne|lb|gal|gallon|"
    r"acre|mile|metre|meter|litre|liter|second|minute|thousand|million|billion|person|case)s?|"
    r"ft|in|oz|ha|sq|bbl|mph|rpm|ppm|ppb|psi|bar|kcal|bn|percent|people|each|p\.a\.|'?000'?s?|1"
)
# In their own case, as "Da" is a unit and "DA" a name.
_SYMBOLS = (
    r"(?-i:[GMkcmµμunpf]?(?:A|C|F|H|S|U|Hz|Pa|Ω|Ω|Gy|Sv|Bq|Ci|Da|eV|Nm|Ah|VA|lx|lm|cd|rad|ohms?|cal)"
    r"|[µμ]ε|dB[Am]?|Å|[AI]U|R[FL]U|CFU)|a\.u\.?|lux|atm|torr|mmhg|[cdb]pm|degrees?|"
    r"counts?|fraction|ratio|dimensionless|unitless"
)
_ONE_UNIT = rf"(?:{_MONEY}|{_MEASURES}|{_SYMBOLS})(?:(?:\^-?|-)[123]|⁻?[¹²³])?"
# After "per" or a stroke any word will do, as in "$/widget".
_UNIT = (
    rf"\(.*\)|\[.*\]|(?:in )?(?:{_MONEY})?{_ONE_UNIT}(?:[ ·*]{_ONE_UNIT}){{0,3}}"
    rf"(?:(?: ?/ ?| per )[^ /]+){{0,3}}|per .*|/.*"
)
_NOTE = re.compile(r"(?:sources?|notes?|nb|n\.b\.|hint|tip) ?\d?[:.] ?\S|\*+ ?\w+ \w+ \w", re.I)
_ASIDES = {"unit", "units", "uom", "note", "notes", "comment", "comments", "source", "remarks"}
_LONGEST_NAME = 60


def says_nothing(text: str) -> bool:
    """As "<=", a rule of dashes, or "n/a" among numbers."""
    return text.strip(_MARKS).lower() in _FILLERS or _UNNAMED_COLUMN.fullmatch(text) is not None


def tidied(text: str) -> str:
    return " ".join(text.split()).rstrip(" :=")


def is_unit(text: str) -> bool:
    """Whether it could be one. "m" or "Hours" is a name where no other stands beside it."""
    return len(text) < 30 and re.fullmatch(_UNIT, text, re.IGNORECASE) is not None


def is_token(text: str) -> bool:
    """Whether it is as short as a unit that no list has."""
    return 0 < len(text) <= (12 if "/" in text else 4) and " " not in text


def is_only_a_unit(text: str) -> bool:
    """As "$" or "(kg)", which name nothing."""
    return (text[0] in "($€£¥₹[" or not any(map(str.isalpha, text))) and is_unit(text)


def is_note(text: str) -> bool:
    sentence = text.endswith(".") and text.count(" ") > 3
    return len(text) > _LONGEST_NAME or sentence or _NOTE.match(text) is not None


def heads_asides(text: str) -> bool:
    """Whether it is the heading of a column of units or of notes."""
    return text.lower() in _ASIDES
