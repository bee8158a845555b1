import json

import pytest

from csks_core import CsksError, Steerer

ASKED = ("Who runs Acme?", ["Ada runs Acme, from a plant in Leeds."])
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 6},
        "age": {"type": "integer", "minimum": 0, "maximum": 99},
        "città": {"enum": ["Leeds", "Zürich"]},
    },
    "required": ["name", "age", "città"],
    "additionalProperties": False,
}


def fits(answer):
    found = json.loads(answer.text)
    assert answer.finish_reason == "stop" and list(found) == ["name", "age", "città"]
    return len(found["name"]) <= 6 and found["age"] in range(100) and found["città"] in ("Leeds", "Zürich")


@pytest.mark.parametrize("options", [{}, {"temperature": 1.0, "seed": 1}])
@pytest.mark.parametrize("kind", ["onnx", "transformers", "another tokenizer"])
def test_every_answer_fits_the_schema_and_alpha_still_steers(steerer, tiny_models, stranger, kind, options):
    if kind != "onnx":
        steerer = Steerer.load(**stranger if kind == "another tokenizer" else tiny_models() | {"backend": kind})
    compared = steerer.compare(*ASKED, [-2, 0, 2, "auto"], json_schema=SCHEMA, max_new_tokens=120, **options)
    assert all(map(fits, [*compared.answers.values(), compared.closed_book]))
    assert len({answer.text for answer in compared.answers.values()}) > 1


def test_an_answer_that_was_kept_is_not_given_for_another_schema(steerer):
    schemas = [None, {"const": "a"}, {"const": [1]}, None]
    prose, *held, again = (steerer.answer(*ASKED, 1, json_schema=one, max_new_tokens=8).text for one in schemas)
    assert (held, again) == (['"a"', "[1]"], prose)


@pytest.mark.parametrize(
    "schema",
    [{"type": "colour"}, {"$ref": "other.json"}, {"enum": []}, {"const": float("nan")}, {"title": "a" * 10**5}, "{}"],
    ids=lambda schema: str(schema)[:20],
)
def test_a_schema_that_cannot_be_used_is_refused_before_any_model_runs(steerer, schema):
    with pytest.raises(CsksError, match="The JSON schema cannot be used"):
        steerer.stream(*ASKED, 1, json_schema=schema)
