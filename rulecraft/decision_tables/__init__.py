"""Decision tables: rules as a grid, with a row per rule and a column per input.

`writing` turns a model into a grid. `reading` translates a grid back into rule text, so that the
parser checks it like any rule file, and traces each error to its cell. `sheets` saves and opens
grids as workbooks or CSV. What a cell may hold is in `cell_writing` and `cell_reading`.
"""
