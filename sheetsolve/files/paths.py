"""Finding the inputs and naming the outputs."""

import glob
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO, TypeAlias

from sheetsolve.errors import SheetsolveError

PathLike: TypeAlias = str | os.PathLike[str]
OutputLike: TypeAlias = PathLike | IO[bytes]

CONVERTED = (".xls", ".xlsb", ".ods")
SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xltm", *CONVERTED)
SOLVED_TAG, RECALCULATED_TAG = "solved", "recalculated"
OWN_OUTPUT = re.compile(rf"\.({SOLVED_TAG}|{RECALCULATED_TAG})(-\d+)?$")
# A result's `output` when the workbook went to a file object.
FILE_OBJECT = Path("<file object>")
_LONGEST_NAME = 255  # bytes, on every common file system


def _fitting(stem: str, ending: str) -> str:
    """A file's name, with the stem cut short if the whole would be too long."""
    while len(os.fsencode(stem + ending)) > _LONGEST_NAME:
        stem = stem[:-1]
    return stem + ending


@dataclass(frozen=True)
class FreeName:
    """NAME.word.xlsx, or the first numbered one that is free at the moment of writing."""

    beside: Path
    stem: str
    word: str

    def candidates(self) -> Iterator[Path]:
        for number in count(1):
            word = self.word if number == 1 else f"{self.word}-{number}"
            ending = f".{word}{self.beside.suffix}"
            yield self.beside.with_name(_fitting(self.stem, ending))


Target: TypeAlias = Path | FreeName | IO[bytes]


@contextmanager
def naming(file: PathLike | None) -> Iterator[None]:
    """Put the file's name on any error that has none."""
    try:
        yield
    except SheetsolveError as error:
        error.file = error.file or (os.fspath(file) if file else None)
        raise


def is_one_file(books: Sequence[PathLike]) -> bool:
    """Whether the names mean a single file, rather than a folder or a pattern."""
    name = os.fspath(books[0])
    return (
        len(books) == 1
        and not os.path.isdir(name)
        and (os.path.exists(name) or not any(c in name for c in "*?["))
    )


def gather(books: Iterable[PathLike]) -> list[Path]:
    """The files meant. A folder or a pattern leaves out lock files and our own earlier outputs."""
    found: dict[Path, Path] = {}
    for book in books:
        name = os.fspath(book)
        if is_one_file([name]):
            found.setdefault(Path(name).resolve(), Path(name))
            continue
        pattern = os.path.join(glob.escape(name), "*") if os.path.isdir(name) else name
        paths = [
            path
            for path in map(Path, sorted(glob.glob(pattern, recursive=True)))
            if path.suffix.lower() in SUFFIXES and os.path.isfile(path)
            if not path.name.startswith("~$") and not OWN_OUTPUT.search(path.stem)
        ]
        if not paths:
            raise SheetsolveError(
                "there is no .xlsx or .xlsm workbook there. Check the name.", file=name
            )
        for path in paths:
            found.setdefault(path.resolve(), path)
    return list(found.values())


def _as_written(source: Path) -> Path:
    """A file that LibreOffice must convert is written as .xlsx."""
    converted = source.suffix.lower() in CONVERTED
    return source.with_name(_fitting(source.stem, ".xlsx")) if converted else source


def outputs_in(folder: PathLike, paths: Sequence[Path]) -> list[Path]:
    """Each file's own name, numbered where two have the same. No input is among them."""
    if any(path.resolve().parent == Path(folder).resolve() for path in paths):
        raise SheetsolveError(
            "--out-dir holds some of the inputs. Use another folder, or --in-place."
        )
    paths = list(map(_as_written, paths))
    own, outputs = {path.name.lower() for path in paths}, []
    taken: set[str] = set()
    for path in paths:
        numbered = (_fitting(path.stem, f" ({n}){path.suffix}") for n in count(2))
        name = (
            path.name
            if path.name.lower() not in taken
            else next(n for n in numbered if n.lower() not in taken | own)
        )
        taken.add(name.lower())
        outputs.append(Path(folder, name))
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SheetsolveError(f"the folder {folder} cannot be made ({error.strerror}).") from None
    return outputs


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise SheetsolveError("there is no such file. Check the name and the folder.") from None
    except OSError as error:
        raise SheetsolveError(
            f"it cannot be read ({error.strerror}). Give a workbook's file."
        ) from None


def _writable(stream: IO[bytes]) -> IO[bytes]:
    if isinstance(stream, io.TextIOBase):
        raise SheetsolveError('the output was opened as text. Open it with "wb".')
    if not (hasattr(stream, "write") and hasattr(stream, "flush")):
        raise SheetsolveError(f"the output is {stream!r:.40}. Give a path or a binary file object.")
    if isinstance(stream, io.IOBase) and (stream.closed or not stream.writable()):
        raise SheetsolveError('the output is not open for writing. Open it with "wb".')
    return stream


def destination(
    source: Path | None,
    word: str,
    output: OutputLike | None,
    out_dir: PathLike | None,
    in_place: bool,
) -> Target:
    """With no choice made, NAME.word.xlsx beside the input, under a name not yet taken."""
    if source and in_place and _as_written(source) != source:
        raise SheetsolveError(
            f"a {source.suffix} file cannot be changed in place. Write to a new .xlsx."
        )
    given, source = source, source and _as_written(source)
    if output is not None:
        if not isinstance(output, str | os.PathLike):
            return _writable(output)
        target = Path(output)
        if os.path.isdir(target):
            raise SheetsolveError(f"{target} is a folder. Use --out-dir for a folder.")
        if not os.path.isdir(target.parent):
            raise SheetsolveError(f"the folder {target.parent} does not exist. Create it first.")
        if source and target.suffix.lower() != source.suffix.lower():
            raise SheetsolveError(
                f"the output must end in {source.suffix}, or Excel will not open it."
            )
        return target
    if source is None:
        raise SheetsolveError("the workbook came from no file, so the output needs a name.")
    if out_dir is not None:
        if (target := Path(out_dir, source.name)).resolve() == source.resolve():
            raise SheetsolveError(
                "--out-dir is the input's own folder. Use --in-place to replace it."
            )
        return target
    if in_place:
        return source
    stem = OWN_OUTPUT.sub("", source.stem)
    if given and given != source and sum(map(os.path.exists, map(given.with_suffix, SUFFIXES))) > 1:
        stem = given.name  # or a.xls and a.xlsx, in one batch, could not be told apart
    return FreeName(source, stem, word)
