import pytest
from hypothesis import given
from hypothesis import strategies as st

from csks_core.verifying.values import values


def alike(one, other):
    return any(ours.like(theirs) for ours in values(one) for theirs in values(other))


@pytest.mark.parametrize(
    "spellings",
    [
        ("five years", "5 years", "60 months", "a 5-year term", "5 YEARS"),
        ("two weeks", "14 days", "fourteen days"),
        ("a year", "12 months", "365 days"),
        ("5 mg", "5mg", "five milligrams", "0.005 g"),
        ("−20 °C", "-20°C", "minus 20 degrees Celsius", "-4 °F"),
        ("€40", "40 euros", "EUR 40", "40 €", "€40.00"),
        ("£1.2m", "1.2 million pounds", "GBP 1,200,000"),
        ("-$5", "$-5", "($5)"),
        ("10,000 m²", "10,000 m2", "10000 square metres", "1 hectare"),
        ("8%", "8 percent", "eight per cent"),
        ("25 MB", "25mb", "25 megabytes"),
        ("two hundred and fifty", "250"),
        ("a hundred", "100"),
        ("12 May 2025", "May 12th, 2025", "2025-05-12", "12/05/2025", "12-MAY-2025", "12 may 2025"),
        ("5 pm", "17:00", "5:00 p.m."),
        ("version 0.17", "v0.17.2"),
    ],
    ids=lambda spellings: spellings[0],
)
def test_spellings_of_one_value(spellings):
    assert [one for one in spellings[1:] if not alike(spellings[0], one)] == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("five years", "five months"),
        ("5 mg", "5 g"),
        ("−20 °C", "20 °C"),
        ("20 °C", "20 °F"),
        ("20 °C", "21 °C"),
        ("€40", "$40"),
        ("45 euros", "45 dollars"),
        ("$9.99", "$10"),
        ("$4.5 million", "$4.5 billion"),
        ("30 days", "two weeks"),
        ("12 days", "two weeks"),
        ("12 May", "12 June"),
        ("10 am", "10 pm"),
        ("9:30", "9:45"),
        ("Python 3.1", "Python 3.10"),
        ("5%", "5 kg"),
    ],
)
def test_values_that_differ(one, other):
    assert values(one) and values(other) and not alike(one, other)


def test_a_dash_between_numbers_is_no_sign_and_may_is_not_always_a_month():
    assert [one.number for one in values("Take 5-10 mg, or 3 - 4 in all; 7 may do.")] == ["5", "10", "3", "4", "7"]


PIECES = [
    *"5 0 1,200 .5 1.2.3 - − $ € EUR may May 31 Feb 2020 / : pm °C per square k m one a ſix ٣ İ e9 ( )".split(),
    " ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.lists(st.sampled_from(PIECES)).map(" ".join))
def test_a_value_is_where_it_says_and_equals_itself(text):
    assert all(text[one.start : one.end] == one.text and one.like(one) for one in values(text))
