"""Translates the Python in which rules are written into C99. It knows nothing of filters.

It walks a function's syntax tree with some of the arguments known. Whatever follows from those is
worked out at once, so sizes are fixed and a branch on a parameter disappears. The rest becomes C,
with the Python's names and comments. Each module here uses only those above it:

names        identifiers and comments that no text can break out of
scalars      C expressions for numbers, with their types and ranges
arrays       views of memory, whole-array expressions, and structs
code         C statements: removing dead ones, declaring variables, and layout
body         a C function in the making
source       a Python function's syntax tree and comments
sharing      where copying an array would differ from giving it a second name
loops        plain Python for what NumPy and the primitives do in one call
indexing     subscripts, with NumPy's meaning
arithmetic   operators and functions of numbers, which also apply element by element
library      the functions of Python, NumPy and `adaptlab.rules` that a rule may call
expressions  the walk over expressions
assignments  what names stand for, and what happens to memory
statements   the walk over statements
listing      the file's constants, tables and functions, and their final names
functions    a C function for each Python function and kind of argument
unit         Python's objects as values, and what becomes of each call
"""
