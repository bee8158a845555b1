import pytest

from csks_text.references import question_refers_back, statement_refers_back
from csks_text.structure import Structure


@pytest.mark.parametrize(
    "text",
    [
        "| | 2019 | 2018 |\n|---|---|---|\n| Sales | 14 | 12 |\n| Costs | 8 | 7 |",
        "Results\n2019 | 2018\nSales | 14 | 12\nCosts | 8 | 7",
    ],
)
def test_a_figure_has_its_columns_name_though_the_header_lacks_a_corner(text):
    table = Structure.of(text)
    assert (table.kind, table.named_cells(table.rows[-1])) == ("table", [("", "Costs"), ("2019", "8"), ("2018", "7")])


def test_lines_of_names_and_values_are_a_row_and_a_colon_in_prose_is_not():
    row = Structure.of("Part: XK-1\nPrice: 7")
    assert (row.kind, row.columns, row.rows) == ("row", ("Part", "Price"), (("XK-1", "7"),))
    assert Structure.of("Note: it is old.\nIt still works.\nKeep it.").kind == "prose"


def test_what_refers_back():
    assert question_refers_back("Does it cover limescale?") and not question_refers_back("Who runs Acme?")
    assert statement_refers_back("However, costs rose.", within=1)
    assert [statement_refers_back("In 2019 it rose.", within) for within in (1, 4)] == [False, True]
