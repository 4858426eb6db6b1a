"""Whole-process times beside the peers, on freshly made workbooks. Prints Markdown tables.

    pip install ".[bench]"
    python benchmarks/run.py [--only REGEX] [--chart docs/performance.svg]

Each side opens the file, does the job and saves, in turn. A time is the median of its runs.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workloads

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
PATIENCE = 60
RACES = [
    ("solve", "regression", 22, "regression, 22 rows"),
    ("solve", "regression", 100_000, "regression, 100,000 rows"),
    ("solve", "curve", 50_000, "exponential curve, 50,000 rows"),
    ("solve", "logistic", 50_000, "logistic likelihood, 50,000 rows"),
    ("solve", "smoothing", 50_000, "Holt smoothing, 50,000 rows"),
    ("solve", "garch", 5000, "GARCH, 5,000 rows"),
    ("solve", "across", 16_000, "regression across 16,000 columns"),
    ("solve", "groups", 20_000, "VLOOKUP and SUMIFS in a fit, 20,000 rows"),
    ("solve", "portfolio", 200, "MMULT portfolio, 200 assets"),
    ("solve", "transport", 200, "transport LP, 200 variables"),
    ("solve", "transport", 10_000, "transport LP, 10,000 variables"),
    ("solve", "inventory", 2000, "inventory LP, 2,000 periods"),
    ("recalc", "regression", 22, "45 formulas"),
    ("recalc", "regression", 100_000, "200,000 copied formulas"),
    ("recalc", "distinct", 20_000, "20,000 different formulas"),
    ("recalc", "chain", 100_000, "a chain of 100,000 different formulas"),
    ("recalc", "sheets", 50, "50 sheets, 79,000 formulas"),
    ("recalc", "totals", 100_000, "running totals, 100,000 rows"),
    ("recalc", "lookups", 100_000, "lookups, 100,000 rows"),
    ("recalc", "sumifs", 100_000, "SUMIF and COUNTIF, 100,000 rows"),
]
GROWTH = [("recalc", shape, 10_000) for shape in ("totals", "lookups", "sumifs")]
GROWTH += [("solve", "regression", 100_000), ("verify", "regression", 10_000)]
# Reports the time of the Python function without the start-up, and its own peak memory on Linux.
# ru_maxrss would carry over the parent's.
MEASURED = """
import json, re, sys, time, sheetsolve
job, path = getattr(sheetsolve, sys.argv[1]), sys.argv[2]
start = time.perf_counter()
job(path, **({} if sys.argv[1] == "verify" else {"output": sys.argv[3]}))
seconds = time.perf_counter() - start
peak = re.search("VmHWM:(.*)kB", open("/proc/self/status").read())
print(json.dumps([seconds, int(peak[1])]))
"""


def timed(command, out, patience=PATIENCE):
    """Seconds and output. Infinite if it fails or is too slow."""
    out.unlink(missing_ok=True)
    start = time.perf_counter()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=patience)
    except subprocess.TimeoutExpired:
        return math.inf, "slow"
    return (
        (math.inf, "failed")
        if done.returncode and (not done.stdout or "-o" in command)
        else (time.perf_counter() - start, done.stdout)
    )


def race(job, book, out, runs):
    """Our time, the fastest peer's, and a remark on that peer."""
    commands = {"ours": [sys.executable, "-m", "sheetsolve", job, book, "-o", out, "--json"]}
    for peer in ["formualizer"] if job == "solve" else ["formualizer", "ironcalc"]:
        commands[peer] = [*PEERS, peer, job, book, out]
    if job == "recalc":
        formulas = Path(sys.executable).with_name("formualizer")
        commands["formualizer recalc"] = [formulas, "recalc", book, "-o", out]
    times, printed = {name: [] for name in commands}, {}
    for _ in range(runs):
        for name, command in commands.items():
            if not times[name] or times[name][0] < PATIENCE / 6:
                seconds, printed[name] = timed(command, out)
                times[name].append(seconds)
    medians = {name: statistics.median(found) for name, found in times.items()}
    result, ours = json.loads(printed["ours"]), medians.pop("ours")
    assert result["status"] in ("optimal", "local_optimum", "done"), result
    peer = min(medians, key=medians.get)
    if math.isinf(medians[peer]):
        return ours, PATIENCE if "slow" in printed.values() else math.nan, "no peer finished"
    if job == "solve" and not math.isclose(float(printed[peer]), result["objective"], rel_tol=1e-5):
        return (
            ours,
            medians[peer],
            f"{peer}, ending at {float(printed[peer]):.6g} against our {result['objective']:.6g}",
        )
    return ours, medians[peer], peer


def chart(rows):
    """A bar for each ratio, on a logarithmic scale."""

    def x(ratio):
        return round(430 + 130 * math.log10(ratio), 1)

    height, marks = 22 * len(rows) + 50, []
    for ratio in (0.2, 1, 2, 10, 100):
        marks.append(
            f'<path d="M{x(ratio)} 28V{height - 20}" stroke="{"#555" if ratio == 1 else "#ddd"}"/>'
        )
        marks.append(f'<text x="{x(ratio)}" y="{height - 6}" text-anchor="middle">{ratio}x</text>')
    for i, (title, ratio, at_least) in enumerate(rows):
        y, (left, right) = 32 + 22 * i, sorted([x(1), x(ratio)])
        colour = "#2f6db5" if ratio >= 1 else "#d9730d"
        marks.append(f'<text x="300" y="{y + 12}" text-anchor="end">{title}</text>')
        marks.append(
            f'<rect x="{left}" y="{y}" width="{right - left:.1f}" height="15" fill="{colour}"/>'
        )
        marks.append(f'<text x="{right + 5}" y="{y + 12}">{"over " * at_least}{ratio:.1f}x</text>')
    title = "The fastest peer's time over ours"
    opening = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}">',
        "<style>text { font: 12px sans-serif }</style>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="400" y="17" text-anchor="middle">{title}</text>',
    ]
    return "\n".join([*opening, *marks, "</svg>\n"])


def races(options, book, out):
    print(
        "| job | workload | sheetsolve | fastest peer | ratio | peer |\n|---|---|---|---|---|---|"
    )
    bars = []
    for job, shape, size, title in RACES:
        if re.search(options.only, f"{job} {shape} {size}"):
            workloads.build(shape, size, book, options.seed)
            ours, theirs, remark = race(job, book, out, options.runs)
            over = "over " * (theirs == PATIENCE)
            beside = f"{over}{theirs:.2f} s | {over}{theirs / ours:.1f}x"
            beside = "|" if math.isnan(theirs) else beside
            print(f"| {job} | {title} | {ours:.2f} s | {beside} | {remark} |", flush=True)
            bars += [(f"{job}: {title}", theirs / ours, bool(over))] * math.isfinite(theirs)
    if options.chart:
        options.chart.write_text(chart(bars), "utf-8")


def growth(options, book, out):
    print("\n| Python call | rows | time | memory | at 10 times the rows |\n|---|---|---|---|---|")
    for job, shape, size in GROWTH:
        if re.search(options.only, f"growth {job} {shape}"):
            found = []
            for rows in (size, 10 * size):
                workloads.build(shape, rows, book, options.seed)
                command = [sys.executable, "-c", MEASURED, job, book, out]
                found.append(
                    min(json.loads(timed(command, out, 600)[1]) for _ in range(options.runs))
                )
            (small, little), (large, much) = found
            print(
                f"| {job}, {shape} | {size:,} | {small:.2f} s | {little / 1024:,.0f} MB | "
                f"{large:.2f} s ({large / small:.1f}x), {much / 1024:,.0f} MB "
                f"({much / little:.1f}x) |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", default="", help='over names such as "solve garch 5000"')
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for table in (races, growth):
            table(options, Path(folder, "given.xlsx"), Path(folder, "out.xlsx"))


if __name__ == "__main__":
    main()
