"""Draws the three Summaries of regression.md, from made-up data.

Needs LibreOffice, pdftoppm, Pillow, and Calibri or its stand-in Carlito.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
from PIL import Image, ImageOps

import sheetsolve

RANDOM = np.random.default_rng(3)


def workbook(rows, labelled):
    """With the coefficients and the total on a sheet of their own."""
    book = openpyxl.Workbook()
    book.active.title = "Data"
    for row in rows:
        book.active.append(row)
    inputs = book.create_sheet("Inputs")
    for row in labelled:
        inputs.append(row)
    return book


def houses():
    area, age, km = (RANDOM.uniform(*ends, 60).round() for ends in ((60, 240), (0, 60), (1, 25)))
    price = 90_000 + 2100 * area - 850 * age - 3400 * km + RANDOM.normal(0, 22_000, 60)
    estimate = "=Inputs!$B$1+Inputs!$B$2*A{0}+Inputs!$B$3*B{0}+Inputs!$B$4*C{0}"
    data = enumerate(np.c_[area, age, km, price.round(-2)].tolist(), 2)
    rows = [[*values, estimate.format(row)] for row, values in data]
    names = ["Base price", "Area effect", "Age effect", "Distance effect"]
    book = workbook(
        [["Area (m²)", "Age (years)", "Distance (km)", "Price", "Estimate"], *rows],
        [*([name, 1] for name in names), ["SSE", "=SUMXMY2(Data!D2:D61,Data!E2:E61)"]],
    )
    for cell in (*book["Data"]["D"], *book["Inputs"]["B"][:4]):
        cell.number_format = '"$"#,##0'
    return book


def dose_response():
    dose = np.repeat(np.geomspace(0.1, 10_000, 11), 3)
    response = 8 + 88 / (1 + (42 / dose) ** 1.1) + RANDOM.normal(0, 4, 33)
    estimate = "=Inputs!$B$1+(Inputs!$B$2-Inputs!$B$1)/(1+(Inputs!$B$3/A{0})^Inputs!$B$4)"
    data = enumerate(np.c_[dose, response].tolist(), 2)
    rows = [[*values, estimate.format(row)] for row, values in data]
    names = ["Bottom", "Top", "EC50", "Hill"]
    return workbook(
        [["Dose (nM)", "Response (%)", "Estimate"], *rows],
        [*([name, 1] for name in names), ["SSE", "=SUMXMY2(Data!B2:B34,Data!C2:C34)"]],
    )


def inhibition():
    rows = [["Inhibitor (µM)", "Substrate (µM)", "Rate (nmol/min)", "Estimate"]]
    estimate = "=Inputs!$B$1*B{0}/(Inputs!$B$2*(1+A{0}/Inputs!$B$3)+B{0})"
    for substrate in (5, 10, 20, 40, 70, 100, 150, 200):
        for inhibitor in (0, 15, 60):
            rate = 120 * substrate / (25 * (1 + inhibitor / 12) + substrate) + RANDOM.normal(0, 3)
            rows.append([inhibitor, substrate, rate, estimate.format(len(rows) + 1)])
    starts = [[name, 1] for name in ("Vmax", "Km", "Ki")]
    return workbook(rows, [*starts, ["SSE", "=SUMXMY2(Data!C2:C25,Data!D2:D25)"]])


def draw(book, name, folder):
    def run(*command):
        return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout

    book.save(folder / "book.xlsx")
    sheetsolve.solve(folder / "book.xlsx", output=folder / "solved.xlsx", reports=["summary"])
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    run("soffice", profile, "--headless", "--convert-to", "pdf", "solved.xlsx")
    last = str(run("pdftotext", "solved.pdf", "-").count(b"\f"))
    run("pdftoppm", "-png", "-singlefile", "-r", "130", "-f", last, "solved.pdf", "page")
    page = Image.open(folder / "page.png").convert("RGB")
    page = page.crop((0, 0, page.width, page.height - 88))  # without the footer
    page = ImageOps.expand(page.crop(ImageOps.invert(page).getbbox()), 12, "white")
    page = page.quantize(64, Image.Quantize.FASTOCTREE)
    page.save(Path(__file__).with_name(f"summary-{name}.png"), optimize=True)


if __name__ == "__main__":
    books = {"regression": houses(), "curve": dose_response(), "data-sets": inhibition()}
    with tempfile.TemporaryDirectory() as scratch:
        for name, book in books.items():
            draw(book, name, Path(scratch))
