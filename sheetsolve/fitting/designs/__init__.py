"""The steps of `regress`, from a table of data to a workbook and its predictions."""
