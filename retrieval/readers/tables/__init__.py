"""Tables, from any format. Each row becomes a section that can be understood alone."""

from retrieval.readers.tables.delimited import csv_rows, read_csv
from retrieval.readers.tables.grid import Grid, Merge
from retrieval.readers.tables.rows import table_sections

__all__ = ["Grid", "Merge", "csv_rows", "read_csv", "table_sections"]
