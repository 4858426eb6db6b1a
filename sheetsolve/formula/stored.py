"""A formula as a file must spell it, which is not as it is typed.

Excel shows #NAME? for a newer function without its prefix, and repairs a file that holds `A1#`.
"""

from dataclasses import dataclass, field

from sheetsolve.formula.tokens import Token, scan

# The functions added since Excel 2007. A few more of those, such as WORKDAY.INTL, take no prefix.
_NEWER = """
ACOT ACOTH AGGREGATE ANCHORARRAY ARABIC ARRAYTOTEXT BASE BETA.DIST BETA.INV BINOM.DIST
BINOM.DIST.RANGE BINOM.INV BITAND BITLSHIFT BITOR BITRSHIFT BITXOR BYCOL BYROW CEILING.MATH
CEILING.PRECISE CHISQ.DIST CHISQ.DIST.RT CHISQ.INV CHISQ.INV.RT CHISQ.TEST CHOOSECOLS CHOOSEROWS
COMBINA CONCAT CONFIDENCE.NORM CONFIDENCE.T COT COTH COVARIANCE.P COVARIANCE.S CSC CSCH DAYS DECIMAL
DROP ENCODEURL ERF.PRECISE ERFC.PRECISE EXPAND EXPON.DIST F.DIST F.DIST.RT F.INV F.INV.RT F.TEST
FLOOR.MATH FLOOR.PRECISE FORECAST.LINEAR FORMULATEXT GAMMA GAMMA.DIST GAMMA.INV GAMMALN.PRECISE
GAUSS HSTACK HYPGEOM.DIST IFNA IFS IMCOSH IMCOT IMCSC IMCSCH IMSEC IMSECH IMSINH IMTAN ISFORMULA
ISOMITTED ISOWEEKNUM LAMBDA LET LOGNORM.DIST LOGNORM.INV MAKEARRAY MAP MAXIFS MINIFS MODE.MULT
MODE.SNGL MUNIT NEGBINOM.DIST NORM.DIST NORM.INV NORM.S.DIST NORM.S.INV NUMBERVALUE PDURATION
PERCENTILE.EXC PERCENTILE.INC PERCENTOF PERCENTRANK.EXC PERCENTRANK.INC PERMUTATIONA PHI
POISSON.DIST QUARTILE.EXC QUARTILE.INC RANDARRAY RANK.AVG RANK.EQ REDUCE RRI SCAN SEC SECH SEQUENCE
SHEET SHEETS SINGLE SKEW.P SORTBY STDEV.P STDEV.S SWITCH T.DIST T.DIST.2T T.DIST.RT T.INV T.INV.2T
T.TEST TAKE TEXTAFTER TEXTBEFORE TEXTJOIN TEXTSPLIT TOCOL TOROW TRIMRANGE UNICHAR UNICODE UNIQUE
VALUETOTEXT VAR.P VAR.S VSTACK WEIBULL.DIST WRAPCOLS WRAPROWS XLOOKUP XMATCH XOR Z.TEST
"""
_PREFIXES = dict.fromkeys(_NEWER.split(), "_xlfn.") | dict.fromkeys(
    ["FILTER", "SORT"], "_xlfn._xlws."
)


@dataclass
class _Brackets:
    """What stands between a pair, in pieces. An operand is one piece, with its own brackets."""

    opening: str
    bound: set[str]  # the names that LET and LAMBDA have given a meaning here
    pieces: list[str] = field(default_factory=list)
    argument: int = 0
    binding: str = ""  # LET's latest name, which means nothing until its value has been given

    def add(self, piece: str) -> None:
        if self.pieces and self.pieces[-1].endswith("!") and self.pieces[-1][0] != "#":
            self.pieces[-1] += piece
        else:
            self.pieces.append(piece)

    def declares(self, following: Token) -> bool:
        return (
            following == ("operator", ",")
            and self.pieces[-1:] in ([], [","])
            and (
                self.opening == "_xlfn.LAMBDA("
                or (self.opening == "_xlfn.LET(" and self.argument % 2 == 0)
            )
        )

    def declare(self, text: str) -> None:
        name = text.strip("[]").removeprefix("_xlpm.").removeprefix("_xlop.")
        # An optional parameter is typed [x].
        self.add(("_xlop." if text.startswith(("[", "_xlop.")) else "_xlpm.") + name)
        if self.opening == "_xlfn.LET(":
            self.binding = name.lower()
        else:
            self.bound.add(name.lower())

    def comma(self) -> None:
        if self.argument % 2 and self.binding:
            self.bound.add(self.binding)
        self.argument += 1
        self.pieces.append(",")

    def joined(self) -> str:
        pieces = self.pieces
        for i in reversed(range(len(pieces))):
            if pieces[i] == "@":
                stop = i + 2
                while pieces[stop : stop + 1] == [":"] or pieces[stop - 1 : stop] in (["-"], ["+"]):
                    stop += 2 if pieces[stop] == ":" else 1
                pieces[i:stop] = [f"_xlfn.SINGLE({''.join(pieces[i + 1 : stop])})"]
        return self.opening + "".join(pieces)


def _function(name: str, bound: set[str]) -> str:
    if name.lower() in bound:
        return f"_xlpm.{name}("
    plain = name.upper().removeprefix("_XLFN.").removeprefix("_XLWS.")
    return f"{name}(" if plain.startswith("_XL") else f"{_PREFIXES.get(plain, '')}{plain}("


def as_stored(text: str) -> str:
    """The formula must be one that parses. One that is already in that form stays as it is."""
    tokens = [(token, match[0]) for token, match in scan(text, 1, 1)]
    solid = [token for token, _ in tokens if token[0] != "space"]
    stack, seen = [_Brackets("", set())], 0
    for (kind, _), spelled in tokens:
        seen += kind != "space"
        inside, following = stack[-1], solid[seen] if seen < len(solid) else ("end", "")
        if kind == "space":
            # Only between two operands does a space mean anything: their intersection.
            before = solid[seen - 1] if seen else ("operator", "(")
            ended = before[0] not in ("operator", "function") or before[1] == ")"
            if ended and (following[0] not in ("operator", "end") or following[1] == "("):
                inside.pieces.append(" ")
        elif kind == "function":
            stack.append(_Brackets(_function(spelled[:-1], inside.bound), set(inside.bound)))
        elif spelled in ("(", "{"):
            stack.append(_Brackets(spelled, set(inside.bound)))
        elif spelled in (")", "}"):
            closed = stack.pop().joined() + spelled
            stack[-1].add(closed)
        elif spelled == ",":
            inside.comma()
        elif kind == "spill":
            inside.pieces[-1] = f"_xlfn.ANCHORARRAY({inside.pieces[-1]})"
        elif kind in ("name", "table") and inside.declares(following):
            inside.declare(spelled)
        else:
            qualified = seen > 1 and solid[seen - 2][0] == "sheet"
            own = kind == "name" and spelled.lower() in inside.bound and not qualified
            inside.add("_xlpm." + spelled if own else spelled)
    return stack[0].joined()
