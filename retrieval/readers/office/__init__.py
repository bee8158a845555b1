"""Word, PowerPoint and Excel."""

from retrieval.readers.office.slides import read_slides
from retrieval.readers.office.word import read_word
from retrieval.readers.office.workbook import read_workbook, workbook_rows
from retrieval.readers.package import MAX_UNPACKED_MB

__all__ = ["MAX_UNPACKED_MB", "read_slides", "read_word", "read_workbook", "workbook_rows"]
