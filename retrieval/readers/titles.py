"""Tells a title in a file's properties from what programs put there by themselves."""

import re

_BY_A_PROGRAM = re.compile(
    r"\(?(untitled|anonymous|unknown|unspecified|none|title|no title)\b.{0,12}|(word |new )?document ?\d*|slide ?\d*"
    r"|(powerpoint[ -])?pr[eéä]sentation( powerpoint)? ?\d*|(book|sheet) ?\d+|microsoft \w+ - .*|about:blank"
    r"|.*\.(pdf|docx?|xlsx?|pptx?|odt|rtf|txt|html?|dvi|tex|indd|qxd|ps)|\S*[_/\\]\S*|[\W\d]*",
    re.IGNORECASE,
)
UNNAMED_SHEET = re.compile(r"(?:sheet|tabelle|feuil(?:le)?|hoja|foglio|blad|planilha|лист|工作表) ?\d*", re.IGNORECASE)


def stated_title(text: str | None) -> str:
    title = " ".join((text or "").split())
    return "" if _BY_A_PROGRAM.fullmatch(title) else title
