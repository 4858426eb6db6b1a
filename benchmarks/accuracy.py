"""The command line that the accuracy figures share: judge each case in a folder, and count."""

import argparse
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from sheetsolve import SheetsolveError

LEFT_OUT = "left out"


def main(description, cases, fault, figure):
    """`cases(folder)` gives names and cases. `fault(name, case)` is a text, None or LEFT_OUT."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="over the cases' names")
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    options = parser.parse_args()
    chosen = [(name, case) for name, case in cases(options.folder) if re.search(options.only, name)]
    if not chosen:
        sys.exit(f"There is no such case in {options.folder}. See --help for its layout.")
    passed = failed = 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for name, future in [(name, pool.submit(fault, name, case)) for name, case in chosen]:
            try:
                found = future.result()
            except SheetsolveError as error:
                found = error.message
            if found is None:
                passed += 1
            elif found != LEFT_OUT:
                failed += 1
                print(f"{name}: {found}", flush=True)
    print(f"{passed} of {passed + failed} {figure}; {len(chosen) - passed - failed} left out")
