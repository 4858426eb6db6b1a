"""A workbook's round trip to a worker that shares no disk with us.

No path travels in either direction: the worker's system may be one that cannot even unpickle ours.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from sheetsolve.files.paths import Target, destination, read_file
from sheetsolve.files.saving import put
from sheetsolve.results.base import Result

Command = Callable[[bytes, dict[str, Any]], Result]

_WHERE = ("output", "out_dir", "in_place")


@dataclass(frozen=True)
class Delivery:
    """What comes back. Where the result would name its output, it has True."""

    result: Result
    workbook: bytes  # empty if none was written


def _placed(result: Result, file: Path | None, output: Path | bool) -> Result:
    """With these for its input and its output, and for those of the results within it."""
    changes: dict[str, Any] = {}
    for name, value in ((field.name, getattr(result, field.name)) for field in fields(result)):
        if name == "file":
            changes[name] = file
        elif name == "output" and value:
            changes[name] = output
        elif isinstance(value, tuple) and value and isinstance(value[0], Result):
            changes[name] = tuple(_placed(one, file, output) for one in value)
    return replace(result, **changes)


def _visit(command: Command, content: bytes, options: dict[str, Any], writes: bool) -> Delivery:
    """On the worker."""
    stream = io.BytesIO()
    result = command(content, {**options, "output": stream} if writes else options)
    return Delivery(_placed(result, None, True), stream.getvalue())


class Parcel:
    """`word` is the one in the default output's name, or None if the command writes nothing."""

    def __init__(self, path: Path, options: dict[str, Any], word: str | None) -> None:
        self._path, self._content = path, read_file(path)
        self._options = {key: value for key, value in options.items() if key not in _WHERE}
        self._target: Target | None = None
        if word and options.get("write", True):
            output, out_dir, in_place = map(options.get, _WHERE)
            self._target = destination(path, word, output, out_dir, bool(in_place))

    def job(self, command: Command) -> Callable[[], Delivery]:
        return partial(_visit, command, self._content, self._options, self._target is not None)

    def receive(self, delivery: Delivery) -> Result:
        """Write the output where a local run would have, and give the result that it would have."""
        if self._target is None or not delivery.workbook:
            return _placed(delivery.result, self._path, False)
        output = put(delivery.workbook, self._target, self._path, self._content)
        return _placed(delivery.result, self._path, output)
