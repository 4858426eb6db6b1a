"""Arguments in, report out."""

import argparse
import atexit
import gc
import json
import os
import re
import sys
from collections.abc import Sequence
from importlib import util
from pathlib import Path
from typing import Any, NoReturn

from sheetsolve.cli import streams
from sheetsolve.cli.arguments import add_options, keywords
from sheetsolve.cli.commands import COMMANDS, Command
from sheetsolve.cli.progress import ProgressLine
from sheetsolve.errors import SheetsolveError
from sheetsolve.results.base import Failure, Result

_EXAMPLES = """examples:
  sheetsolve solve model.xlsx
  sheetsolve solve fit.xlsx --minimize E15 --by H3:H4 --subject-to "H4>=0"
  sheetsolve show model.xlsx
  sheetsolve recalc reports/ --set Rate=0.05 --out-dir fresh/

exit status: 0 done; 1 the answer is no; 2 the request could not be carried out"""


def _print_and_exit(text: str) -> NoReturn:
    sys.exit(0 if streams.deliver(lambda: print(text, end="")) else 2)


class _Once(argparse.Action):
    """In place of argparse's own, which lets a second value silently replace the first."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: str | None = None) -> None:
        if option and self.dest in namespace and getattr(namespace, self.dest) != values:
            parser.error(f"{option} is given twice, and takes one value. Give it once")
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.register("action", None, _Once)
        # Else argparse takes -1e6 and -5% for options.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        raise SheetsolveError(f"{message}. See {self.prog} --help.")

    def print_help(self, file: object = None) -> NoReturn:
        _print_and_exit(self.format_help())


class _Version(argparse.Action):
    def __call__(self, *_: object) -> None:
        from importlib.metadata import version

        _print_and_exit(f"sheetsolve {version('sheetsolve')}\n")


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    """Only a command that is among the words gets its options, as those take time to add."""
    top = _Parser(
        prog="sheetsolve",
        description="Excel's Solver without Excel.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    choices = top.add_subparsers(metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        parser = choices.add_parser(
            name,
            help=command.summary,
            description=command.summary[0].upper() + command.summary[1:] + ".",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
            usage=f"%(prog)s {command.usage} [options]",
            allow_abbrev=False,
        )
        if name not in words:
            continue
        parser.epilog = command.epilog() if command.epilog else None
        count = "+" if command.several_files else 1
        parser.add_argument("files", metavar=command.file, nargs=count, help=command.file_help)
        parser.add_argument(
            "--json", action="store_true", help="print the result as one JSON object"
        )
        parser.set_defaults(command=command)
        add_options(parser, command.options, command.usual_output)
    return top


def _defer_numpys_tools() -> None:
    """SciPy fetches every name in NumPy, and so would load a Fortran wrapper and a test kit."""
    import numpy

    for name in ("f2py", "testing"):
        if name not in vars(numpy) and (spec := util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            sys.modules[spec.name] = vars(numpy)[name] = module = util.module_from_spec(spec)
            spec.loader.exec_module(module)


def _attempt(words: Sequence[str]) -> Result:
    try:
        parsed = vars(_parser(words).parse_args(words))
        command: Command = parsed.pop("command")
        files = parsed.pop("files")
        parsed.pop("json", None)
        options = keywords(command.options, parsed)
        _defer_numpys_tools()
        with ProgressLine() as line:
            return command.run(files, options, line)
    except SheetsolveError as error:
        return Failure.of(error.message, error.cell, Path(error.file) if error.file else None)
    except KeyboardInterrupt:
        return Failure.of("stopped. A file is written whole or not at all.")
    except MemoryError:
        return Failure.of("there is not enough memory for this workbook.")
    except Exception as error:  # even a fault of ours must end in one line, or one JSON object
        if os.environ.get("SHEETSOLVE_TRACEBACK"):
            raise
        return Failure.of(
            f"sheetsolve failed ({type(error).__name__}: {error}). Please report this, with the "
            "output of the same command under SHEETSOLVE_TRACEBACK=1."
        )


def program() -> int:
    """As `main`, with settings that suit a process of our own."""
    # Our matrices are too narrow to gain from BLAS's threads, which spin on the other cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Little here is cyclic garbage, and looking for it takes a fifth of the start-up.
    gc.set_threshold(200_000)
    # Freeing everything at exit takes up to a tenth of a run, and a solver that ignored the time
    # limit may still be using its memory. Registered first, this runs after all other clean-up.
    status = 1
    atexit.register(lambda: os._exit(status))
    try:
        status = main()
    except SystemExit as early:
        status = early.code if isinstance(early.code, int) else status
    return status


def _print_report(result: Result, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict()))
    elif not isinstance(result, Failure):
        from sheetsolve.reports.terminal import print_parts

        print_parts(result.parts())


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    streams.prepare()
    result = _attempt(words or ["--help"])
    delivered = streams.deliver(lambda: _print_report(result, "--json" in words))
    for notice in result.all_notices():
        streams.tell(f"Note: {notice}")
    if isinstance(result, Failure):
        where = f"{result.file}: " if result.file else ""
        streams.tell(f"Error: {where}{result.message}")
    if isinstance(result, Failure) or not delivered:
        return 2
    return 0 if result.ok else 1
