"""The manual's examples, run on tiny models, and its references, held to the code."""

import re
import runpy
import shlex
import sys
from contextlib import chdir
from dataclasses import fields
from io import StringIO
from pathlib import Path

import pytest
import typer

from csks_core import Answer, Citation, Passage, Profile
from csks_core.answering.request import RequestOptions
from csks_core.cli.main import app
from csks_core.settings import SMALLEST_TARGET, Settings
from csks_core.steering.methods import METHODS
from tests import samples
from tests.using import add, api_in_thread, files

ROOT = Path(__file__).parents[1]
PAGES = {page.relative_to(ROOT).as_posix(): page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
REFERENCE = runpy.run_path(str(ROOT / "scripts" / "write_commands.py"))

# These wait, or need a server, another model or a job's result. Their flags are checked, and other tests run them.
ONLY_PARSED = re.compile(
    r"csks (serve|worker|migrate|jobs follow|pairs use|datasets fetch)|--target|--watch|eval (popqa|mine)"
    r"|csks (audit|findings|test|runs diff)|remove handbook/leave"
)
QUEUED = re.compile(r"csks (eval|train|calibrate|datasets build) (?!.*--preview)")


def read(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", read(name), re.M | re.S)


def commands(name):
    lines = re.findall(r"^(?:csks|    csks|   csks) (?:(?! > ).)*", read(name), re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_the_python_runs(name, csks, workspace, capfd):
    add(workspace, {"leave.md": "Employees get 27 days of paid leave."}, collection="handbook")
    with api_in_thread(workspace) as url:
        for code in blocks(name, "python"):
            exec(code.replace("http://127.0.0.1:7860/v1", url).replace(SMALLEST_TARGET, workspace.settings.target), {})
            assert capfd.readouterr().out.strip()


@pytest.mark.parametrize("name", [name for name in PAGES if commands(name)])
def test_the_commands_run(name, csks, workspace, tmp_path, monkeypatch):
    rows = [["question", "answer"], *([f"Who runs depot {n}?", f"Ada{n}"] for n in range(25))]
    sheet = "\n".join(map(",".join, rows))
    given = {"questions.csv": sheet, "my-questions.csv": sheet, "questions.xlsx": samples.workbook(rows)}
    files(tmp_path, given | {"report.pdf": samples.pdf("Part XK-4471 is a bolt."), "notice.txt": "Two years."})
    for folder in ("handbook", "forum", "manuals"):
        files(tmp_path / folder, {"a.md": "\n\n".join(f"# Depot {n}\n\nAda{n} runs it." for n in range(25))})
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for collection, source in (("default", "handbook"), ("default", "forum"), ("handbook", "handbook")):
        csks("ingest", source, "--source", source, "--collection", collection)
    if not any(command[1] == "users" for command in commands(name)):
        workspace.accounts.add("ada", "correct horse")
    monkeypatch.setattr(sys, "stdin", StringIO("correct horse\n" * 9))

    known = dict(REFERENCE["commands"]())
    for words in commands(name):
        line = " ".join(words)
        path = next(path for path in known if f"{line} ".startswith(f"{path} "))
        known[path].make_context(path, words[len(path.split()) :], typer.Context(typer.main.get_command(app)))
        if QUEUED.match(line) and not ONLY_PARSED.search(line):
            queued = shlex.split(re.sub(r" --apply| --output \S+", "", shlex.join(words[1:])))
            job = next(iter(csks(*queued, "--detach", "--json").values()))
            assert workspace.jobs.get(job).status == "queued"
            if words[1] == "train":
                workspace.jobs.cancel(job)
        elif not ONLY_PARSED.search(line):
            csks(*words[1:])


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "toml")])
def test_the_settings_and_profiles_load(name, tmp_path):
    for text in blocks(name, "toml"):
        (tmp_path / "csks.toml").write_text(text, encoding="utf-8")
        loaded = Profile.read(tmp_path / "csks.toml") if "format =" in text else Settings.load(home=tmp_path)
        assert set(re.findall(r"^ *(\w+) =", text.split("\n[")[0], re.M)) <= loaded.model_fields_set


def test_the_reference_has_every_command_and_setting():
    assert read("docs/generated/commands.md") == REFERENCE["page"](), "Run scripts/write_commands.py."
    assert re.findall(r"^\| `(\w+)` \|", read("docs/reference/settings.md"), re.M) == list(Settings.model_fields)


def test_the_reference_has_every_option_field_and_method():
    def named(page):
        return set(re.findall(r"`([\w-]+)`", read(f"docs/reference/{page}.md")))

    assert {one.name for kind in (RequestOptions, Answer) for one in fields(kind)} <= named("python")
    assert {one.name for one in fields(Passage) if not one.kw_only} <= named("python")
    assert {one.name for one in fields(Citation)} <= named("checks")
    assert set(METHODS) <= named("steering")


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", read("README.md")))
    assert {name for name in PAGES if not name.startswith(("README", "docs/generated"))} <= linked


@pytest.mark.parametrize("name", PAGES)
def test_every_link_leads_somewhere(name):
    with chdir(PAGES[name].parent):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(name)):
            target = Path(file or PAGES[name].name)
            assert target.exists(), file
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], anchor
