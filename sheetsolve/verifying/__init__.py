"""The rules of `verify`, one module for each family, and its reports. None changes a workbook."""
