"""How much a workbook may ask of us. docs/files.md lists these for users."""

LARGEST_EXPANDED = 2 * 1024**3 - 1024  # bytes; an offset into a sheet fits in 32 bits
# A large sheet expands some 5 to 30 times. Only a file made to do harm comes near this.
GREATEST_RATIO = 150
ALWAYS_EXPANDABLE = 50 * 1024**2
MOST_CELLS = 30_000_000
MOST_CHARACTERS = 300_000_000  # in all the distinct texts together

LONGEST_FORMULA = 32_768  # Excel allows 8,192 characters as shown, and stores more than it shows
DEEPEST_NESTING = 240  # Excel allows 64 levels of functions
DEEPEST_LAMBDA = 500
MOST_LAMBDA_CALLS = 30_000  # from inside another, in one cell
MOST_ITERATIONS = 32_767  # as in Excel

LARGEST_ARRAY = 20_000_000  # values, inside a formula
LARGEST_AREA = 4_200_000  # cells that one formula fills, or that one option names
