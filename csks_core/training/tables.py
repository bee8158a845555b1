"""Templates of tables with questions on their cells, where a cell's neighbours are its rivals."""

import random
from collections.abc import Sequence

from csks_core.training.facts import filled, wording


def table_template(rng: random.Random) -> tuple[str, list[tuple[str, str]]]:
    """The text, and questions with their answers, as `documents.Template` has them. Each cell is a slot."""
    kind, words = rng.choice(wording("documents/tables")["table"]), wording("documents/tables")
    columns, usual = _columns(rng), rng.choice(kind["figures"])
    names = kind["rows"].split(", ")
    rows, dollars = {}, rng.random() < 0.4 and usual != "share"
    for number, index in enumerate(sorted(rng.sample(range(len(names)), rng.randint(3, 7)))):
        name, _, own = names[index].partition("=")
        sign = "$" * (dollars and not own and (number == 0 or rng.random() < 0.2))
        rows[name] = [f"{sign}{{{own or usual}{number}{column}}}" for column in range(len(columns))]

    questions = []
    for name, cells in rows.items():
        said = name if name.istitle() and "of" in kind else name.lower()
        what = f"{rng.choice(kind['of'])} {said}" if "of" in kind else said
        for column, cell in zip(columns, cells, strict=True):
            forms = rng.choice(words["questions"])
            question, answer = (form.format(what=what, when=column, cell=cell) for form in forms)
            questions.append((question, answer))
    if rng.random() < 0.25:
        columns = [*columns, "Change"]
        rows = {name: [*cells, f"{{share{number}9}}"] for number, (name, cells) in enumerate(rows.items())}
    header = [filled(rng.choice(kind["corner"]), rng), *columns]
    return _laid_out(header, [[name, *cells] for name, cells in rows.items()], rng), questions


def _columns(rng: random.Random) -> list[str]:
    year, count, chance = rng.randint(2012, 2024), rng.choice([2, 2, 3, 3, 4]), rng.random()
    if chance < 0.15:
        return [f"Q{quarter + 1} {year}" for quarter in range(count)]
    years = [str(year - back) for back in range(count)]
    return years[::-1] if chance < 0.4 else years


def _laid_out(header: Sequence[str], rows: Sequence[Sequence[str]], rng: random.Random) -> str:
    """As Markdown, or in one of the two ways in which our readers write a table."""
    chance = rng.random()
    if chance < 0.55:
        above = [["", "Year ended", *[""] * (len(header) - 2)]] * (rng.random() < 0.35)
        first, *others = (f"| {' | '.join(row)} |" for row in [*above, header, *rows])
        return "\n".join([first, "| --- " * len(header) + "|", *others])
    if chance < 0.85:
        return "\n".join(" | ".join(row).strip() for row in [header, *rows])
    return "\n\n".join("\n".join([row[0], *map("{}: {}".format, header[1:], row[1:])]) for row in rows)
