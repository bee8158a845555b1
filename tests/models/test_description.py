"""What is saved of a model reads, without transformers, as the model does with it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from jinja2.exceptions import SecurityError
from transformers import AutoConfig

from csks_core.errors import ConversionError, UnsupportedModelError
from csks_core.models.files.description import Vocabulary, read_description, saved_description
from csks_core.models.files.preparing import prepared
from csks_core.models.files.size import size_of
from csks_core.models.onnx.architecture import architecture_of
from csks_core.models.tokenization.chat_template import DATE, ChatTemplate
from csks_core.models.tokenization.jinja import compiled
from tests import tiny

MESSAGES = [{"role": role, "content": f" <{role}> é\n"} for role in ("system", "user", "assistant", "user")]
TEMPLATE = """
{%- set seen = namespace(answers=0) %}
  {% for m in messages %}
    {% if m.role == 'system' %}{{ dict(text=m.content) | tojson }}{% continue %}{% endif %}
    {% if m.role == 'assistant' %}{% set seen.answers = seen.answers + 1 %}
      {% generation %}{{ m.content | trim }}{{ eos_token }}{% endgeneration %}
    {% else %}{{ m | tojson(indent=2, sort_keys=True) }}{{ bos_token }}{{ pad_token }}{% endif %}
  {% endfor %}
{{ seen.answers }} {{ tools is none }} {{ documents is defined }} {{ add_generation_prompt }} {{ enable_thinking }}
"""


@pytest.mark.parametrize("family", [*tiny.FAMILIES, *tiny.NEWER_FAMILIES])
def test_a_saved_description_gives_the_same_graph_and_tokens(tmp_path, family):
    model = str(tiny.language_model(tmp_path / "model", family))
    (saved, own), (config, vocabulary) = saved_description(model, tmp_path), read_description(model)
    assert architecture_of(saved) == architecture_of(config)
    assert size_of(saved) == size_of(config)
    assert own.tokenizer.to_str() == vocabulary.tokenizer.to_str()
    assert vars(own) | {"tokenizer": None} == vars(vocabulary) | {"tokenizer": None}


def test_a_changed_model_is_described_again(tiny_models, tmp_path):
    model = shutil.copytree(tiny_models()["target"], tmp_path / "model")
    saved_description(str(model), tmp_path)
    Path(model, "chat_template.jinja").write_text("{{ messages }}")
    AutoConfig.from_pretrained(model, rms_norm_eps=0.5).save_pretrained(model)
    config, vocabulary = saved_description(str(model), tmp_path)
    assert (config.rms_norm_eps, vocabulary.chat_template) == (0.5, "{{ messages }}")


@pytest.mark.parametrize("thinking", [False, True])
def test_a_template_is_rendered_as_transformers_renders_it(thinking):
    tokenizer = tiny.sentencepiece_tokenizer({"default": TEMPLATE, "tool_use": "unused"})
    options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": thinking}
    rendered = ChatTemplate.of(Vocabulary.of(tokenizer))._apply(MESSAGES, thinking)
    assert rendered == tokenizer.apply_chat_template(MESSAGES, **options)


@pytest.mark.parametrize(
    "source", ["{{ ''.__class__.__mro__ }}", "{{ messages.pop() }}", "{% set n = namespace() %}{% set n._x = 1 %}"]
)
def test_a_template_stays_in_its_sandbox(source):
    with pytest.raises(SecurityError):
        compiled(source, DATE)(messages=[1])


@pytest.mark.usefixtures("converting_in_a_child")
@pytest.mark.parametrize(
    ("maker", "error", "message"),
    [
        ("refuse", UnsupportedModelError, "^acme/é is odd.$"),
        ("fail", ConversionError, r"acme/é failed: .*No space left on device\. Nothing half-made"),
        ("die", ConversionError, "killed.*safe to try again"),
    ],
)
def test_a_child_that_fails_leaves_nothing_and_says_why(tmp_path, monkeypatch, maker, error, message):
    (tmp_path / "makers.py").write_text(
        "import os\nfrom csks_core.errors import UnsupportedModelError\n"
        "def refuse(output, model): print('noise'); raise UnsupportedModelError(f'{model} is odd.')\n"
        "def fail(output, model): (output / 'half').touch(); raise OSError(28, os.strerror(28))\n"
        "def die(output, model): (output / 'half').touch(); os.kill(os.getpid(), 9)\n"
        "def work(output, model): (output / 'whole').touch()\n",
        encoding="utf-8",
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    folder = tmp_path / "cache" / "made"
    with pytest.raises(error, match=message):
        prepared(folder, "acme/é", f"makers:{maker}")
    assert not [path for path in folder.parent.iterdir() if path.is_dir()]

    (folder.parent / "partial-of-a-killed-parent").mkdir()
    for own in ("work", maker):  # The second finds it made.
        assert {one.name for one in prepared(folder, "acme/é", f"makers:{own}").iterdir()} == {"whole", "sizes.json"}
    assert [path for path in folder.parent.iterdir() if path.is_dir()] == [folder]


def test_a_child_ends_with_its_parent(tmp_path):
    (tmp_path / "makers.py").write_text("import time\ndef wait(output, model): time.sleep(3600)\n")
    command = [sys.executable, "-m", "csks_core.models.files.preparing", '["makers:wait", ".", "acme"]']
    assert subprocess.run(command, cwd=tmp_path, input=b"", check=False).returncode == 1
