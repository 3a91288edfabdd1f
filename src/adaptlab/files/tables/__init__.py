"""Tables: text files, workbooks and Parquet.

`text` and `workbook` cut a file into cells, `layout` finds the data among its first rows, and
`body` turns the rest into columns. Only the first rows pass through Python; Arrow does the body.
`typed` hands `body` the dates and text of formats that have types.
"""
