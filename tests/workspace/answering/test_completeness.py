"""Counts, lists and summaries, which are wrong unless they are complete or say that they are not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.web.api.footer import footer
from csks_core.workspace.answering.tallies import Row, tally
from tests.using import add, ask

COLUMNS = ["Name", "Team", "Office", "Salary", "Joined", "Remote", "Days off"]
STAFF = [
    ["Ada", "Sales", "York", "41,000", "2019", "yes", "3"],
    ["Bo", "Sales", "New York", "52,500", "2021", "no", "5"],
    ["Cy", "Legal", "York", "60,000", "2021", "no", "2"],
    ["Di", "Design", "Oslo", "38,000", "2023", "yes", "1"],
    ["Ed", "Sales", "York", "47,000", "2024", "no", "4"],
    ["Total", "", "", "238,500", "", "", "15"],
]
ROWS = [Row({k: v for k, v in zip(COLUMNS, row, strict=True) if v}, f"row {n}") for n, row in enumerate(STAFF, 2)]


@pytest.mark.parametrize(
    ("question", "said", "listed"),
    [
        ("How many people work in Sales?", "There are 3 people with Team Sales.", "Ada, Bo, Ed."),
        ("how many staff are in york", "There are 3 staff with Office York.", "Ada, Cy, Ed."),
        ("How many are in New York?", "There is only 1 of the rows with Office New York.", "Bo."),
        ("List all sales staff in York.", "There are 2", "Ada, Ed."),
        ("Which employees are in Oslo or New York?", "There are 2", "Bo, Di."),
        ("How many people are not in Sales?", "There are 2 people with Team other than Sales.", "Cy, Di."),
        ("How many have a salary over 45,000?", "There are 3 rows with Salary over 45,000.", "Bo, Cy, Ed."),
        ("How many joined after 2021?", "There are 2", "Di, Ed."),
        ("How many people joined in 2021?", "There are 2", "Bo, Cy."),
        ("How many staff are remote?", "There are 2 staff with Remote yes.", "Ada, Di."),
        ("How many offices are there?", "There are 3 offices.", "York, New York, Oslo."),
        ("How many rows does the table have?", "There are 5 rows.", "Ada, Bo, Cy, Di, Ed."),
        ("How many days off does Sales have?", "have 12 Days off in total.", "Ada (3), Bo (5), Ed (4)."),
    ],
)
def test_rows_are_counted_as_the_question_asks(question, said, listed):
    _, head, names = tally(question, "staff.csv", ROWS, True).text.splitlines()
    assert said in head and names.partition(": ")[2] == listed


@pytest.mark.parametrize(
    "question",
    [
        "How many people are in Paris?",
        "How many people in Sales are ill?",
        "How many senior staff are in York?",
        "How many days off does Ada have?",
        "How many moons does Mars have?",
    ],
)
def test_there_is_no_count_where_the_table_does_not_account_for_the_question(question):
    assert tally(question, "staff.csv", ROWS, True) is None


@given(st.lists(st.sampled_from(["Cork", "Leith", "Port Ellen"]), min_size=2, max_size=300))
def test_any_table_is_counted_exactly(ports):
    rows = [Row({"Boat": "Tern", "Port": port}, "") for port in ports]
    count, text = ports.count(ports[0]), tally(f"How many boats are in {ports[0]}?", "", rows, True).text
    assert (f"There are {count} boats" if count > 1 else "There is only 1 of the boats") in text


def test_a_count_is_read_in_place_of_the_rows_and_repeated_rows_count(workspace):
    add(workspace, {"fleet.csv": "Type,Port,Crew\n" + "tug,Cork,4\n" * 50 + "ferry,Leith,9\n" * 30})
    reply = ask(workspace, "How many rows have Cork as their port?")
    (passage,) = reply.used()
    assert (
        "There are 50 rows" in passage.text
        and passage.location.startswith("rows 2, 3, 4")
        and not reply.steered.partial
    )


def test_a_count_that_cannot_be_made_is_called_partial(workspace):
    workspace.home.change_settings(relevance_floor=0)
    add(workspace, {"fleet.csv": "Boat,Port,Crew\n" + "".join(f"Tern {n},Cork,4\n" for n in range(80))})
    reply = ask(workspace, "How many boats in Cork are damaged?")
    assert "may be partial" in reply.steered.partial and reply.steered.partial in reply.notes
    assert reply.steered.partial in footer(reply)


@pytest.mark.parametrize(("count", "whole"), [(9, True), (150, False)])
def test_a_summary_reads_all_of_the_document_or_says_how_much(workspace, count, whole):
    add(workspace, {"old.txt": "Another matter."})
    add(
        workspace,
        {
            "plan.md": "".join(
                f"# Part {n}\n\nThe crew paints pier {n}{' and rests' * (not whole) * 9}.\n\n" for n in range(count)
            )
        },
    )
    reply = ask(workspace, "Summarise this document.")
    places = [passage.position for passage in reply.used()]
    assert places[0] == 1 and (len(places) == count) == whole and len(places) > 4
    assert reply.steered.partial == (
        "" if whole else f"This is partial: it rests on {len(places)} of 150 passages, taken evenly from start to end."
    )
    assert places[-1] == count
