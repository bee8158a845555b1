import pytest

from retrieval import readers
from retrieval.readers.records import read_records

HUGE = "7" * 5000  # Python refuses to make an int of it.


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_a_huge_number_is_read_as_it_was_written(name):
    record = f'{{"serial": {HUGE}, "count": 3}}'
    assert readers.read(name, record.encode()).sections[0].text == f"serial: {HUGE}\ncount: 3"
    for data in (record, f"[{record}]"):
        assert read_records(name, data.encode()) == {"": [(1, {"serial": HUGE, "count": 3})]}
