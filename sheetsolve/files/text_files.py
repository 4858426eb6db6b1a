"""The text of a CSV file, in the encodings that spreadsheet programs save."""

import codecs
from pathlib import Path

from sheetsolve.errors import SheetsolveError
from sheetsolve.files.paths import read_file

# A short table of numbers cannot tell one legacy code page from another, so only one is offered.
_USUAL = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_ADVICE = 'Name its encoding, as --encoding cp1250, or save it as "CSV UTF-8" or as .xlsx.'


def _apparent(data: bytes) -> str:
    import chardet

    found = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_USUAL)
    return found["encoding"] or "utf-8"  # it names none if there are many control characters


def read_text(path: Path, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    """With a notice if its letters rest on an assumption."""
    data = read_file(path)
    name = encoding or _apparent(data)
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except LookupError:
        raise SheetsolveError(
            f"there is no encoding named {name!r}. Give one like utf-8, cp1252 or shift_jis."
        ) from None
    except UnicodeError:
        raise SheetsolveError(f"it is not {name} text. {_ADVICE}") from None
    assumed = not encoding and codecs.lookup(name).name == "cp1252" and not text.isascii()
    notice = f"{path.name} was read as Windows-1252. If its letters look wrong, give --encoding."
    return text, (notice,) if assumed else ()
