"""Describing a workbook's models without solving them."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from sheetsolve.api.options.declarations import ShowOptions
from sheetsolve.api.options.option import checked
from sheetsolve.api.solve import apply_settings, request
from sheetsolve.errors import SheetsolveError
from sheetsolve.files.document import BookLike, Document
from sheetsolve.files.paths import naming
from sheetsolve.files.writing import write
from sheetsolve.model import choice, saved
from sheetsolve.model.compilation import compiled
from sheetsolve.model.description import Description, outline
from sheetsolve.model.export import exported
from sheetsolve.model.labels import Labels
from sheetsolve.model.model import Model
from sheetsolve.results.base import Status
from sheetsolve.results.show import ShownModel, ShowResult


def _shown(document: Document, model: Model, labels: Labels) -> ShownModel:
    calculator = document.calculator
    try:
        with compiled(calculator, choice.checked(calculator, model), to_solve=True) as problem:
            words = Description(problem, labels)
            moved = problem.begins_elsewhere
            return ShownModel(
                outline(calculator, model, labels, words.structure),
                float(problem.opening[0]) if model.objective and not moved else None,
                dict(zip(words.cells, problem.start.tolist())),
                words.variable_labels,
                tuple(words.algebra()),
                problem=None,
            )
    except SheetsolveError as error:
        return ShownModel(
            outline(calculator, model, labels, "unknown"), None, {}, {}, (), error.message
        )


def show(book: BookLike, **options: Unpack[ShowOptions]) -> ShowResult:
    """The models that `solve` would choose from. The workbook is not changed.

    `export` names an .lp or .mps file for a linear model.
    """
    options = checked(ShowOptions, options)
    wanted, export = request(options), options["export"]
    document = Document(book, wanted.sheet)
    calculator, target = document.calculator, None if export is None else Path(export)
    with naming(document.path):
        apply_settings(document, wanted, options["set"])
        calculator.calculate()
        labels, notices = Labels(calculator.store), []
        modelled = [
            calculator.book.sheets[i].name for i in saved.sheets_with_models(calculator.book)
        ]
        if target:
            models = [choice.choose(calculator, wanted)]
            with compiled(calculator, models[0]) as problem:
                text = exported(problem, target.suffix.lower())
            write(target, text, document.path)
        elif len(modelled) > 1 and choice.home_sheet(calculator, wanted) is None:
            models = []
            for title in modelled:
                try:
                    models += choice.models(calculator, replace(wanted, sheet=title))
                except SheetsolveError as error:
                    notices.append(error.message[0].upper() + error.message[1:])
        else:
            models = choice.models(calculator, wanted)
        notices += [notice for model in models for notice in model.notices]
        shown = tuple(_shown(document, model, labels) for model in models)
    return ShowResult(Status.DONE, shown, tuple(dict.fromkeys(notices)), document.path, target)
