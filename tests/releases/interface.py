"""What programs can rely on: names, arguments, flags, settings, routes, metrics and JSON fields, a line each."""

import dataclasses
import inspect
import re
import runpy
from pathlib import Path

import httpx2
from fastapi import FastAPI

import csks_core
from csks_core import errors
from csks_core.answering.request import Options
from csks_core.settings import Settings
from csks_core.steering.methods import METHODS
from csks_core.web.api.app import mount_api
from csks_core.web.routes import routes
from tests.using import api_in_thread

SCRIPTS = Path(__file__).parents[2] / "scripts"
# What the docs call, and how many of its arguments they give by position.
BY_POSITION = {f"Steerer.{name}": 3 for name in ("answer", "stream", "compare", "stream_comparison")}
BY_POSITION |= {"Steerer.load": 0, "Steerer.find_neurons": 1, "Passage": 1, "TrustCurve": 1, "Calibrated": 2}
BY_POSITION |= {"SteeringProcessor": 2, "SteeringProcessor.encode": 1, "SteeringProcessor.without_passages": 2}
# Those whose JSON a stored home does not give.
COMMANDS = [
    "ingest docs/ceo.txt",
    "search Acme",
    "ask Who? --context Ada. --sweep --max-new-tokens 1",
    "sync docs --source synced",
    "syncs list",
    "collections list",
    "grounding",
    "history list",
    "reindex",
    "datasets list",
    "eval starter --detach",
    "jobs cancel 1",
    "train --name mine --examples 20 --preview",
    "pairs targets",
    "backup backup.zip",
    "restore backup.zip --replace",
    "doctor",
]


def names(workspace, csks):
    return sorted({*_library(), *_flags(), *_routes(workspace), *_metrics(workspace), *_json(workspace, csks)})


def user_docs():
    root = SCRIPTS.parent
    pages = [root / "README.md", root / "docs/tutorial.md", *root.glob("docs/[gr]*/*.md"), *root.glob("examples/*.py")]
    texts = {page: page.read_text(encoding="utf-8") for page in pages}
    return "\n".join(f"```{text}```" if page.suffix == ".py" else text for page, text in texts.items())


def documented(lines, docs):
    """Without the library's names that the docs' code does not show, nor the orders that it does not use."""
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", docs, re.S))))
    for line in lines:
        kind, name, rest = re.fullmatch(r"(\w+) ([\w.]*)(.*)", line).groups()
        if kind not in ("python", "error"):
            yield line
        elif rest.startswith(" requires"):
            yield from [line] if name in BY_POSITION else ()
        elif placed := re.fullmatch(r"\((\d+): \w+\)", rest):
            yield from [line] if int(placed[1]) < BY_POSITION.get(name, 0) else ()
        elif (name in BY_POSITION or not rest) and {name.rpartition(".")[2], *re.findall(r"\w+", rest)} <= shown:
            yield line


def _library():
    for name in csks_core.__all__:
        own = getattr(csks_core, name)
        yield f"python {name}"
        if issubclass(own, Exception):
            continue
        if hasattr(own, "model_fields"):
            yield from (f"python {name}.{field}" for field in own.model_fields)
        else:
            yield from _arguments(name, own)
        if dataclasses.is_dataclass(own):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(own))
        for method in (method for method in vars(own) if not method.startswith(("_", "model_"))):
            yield f"python {name}.{method}"
            if inspect.isroutine(member := getattr(own, method)):
                yield from _arguments(f"{name}.{method}", member)
    yield from (f"option {name}" for name in Options.__optional_keys__)
    yield from (f"error {name}" for name, _ in inspect.getmembers(errors, inspect.isclass))
    yield from (f"method {name}" for name in METHODS)
    yield from (f"setting {name}" for name in Settings.model_fields)


def _arguments(name, function):
    """With their places, and one line for all that are required, so that a new required one is noticed."""
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    named = [one for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
    yield from (f"python {name}({place}: {one.name})" for place, one in enumerate(named))
    yield from (f"python {name}({one.name}=)" for one in named)
    yield f"python {name} requires {[one.name for one in named if one.default is one.empty]}"


def _flags():
    for path, command in runpy.run_path(str(SCRIPTS / "write_commands.py"))["commands"]():
        options = [one for one in command.params if one.param_type_name == "option"]
        yield from (f"flag {path} {flag}" for one in options for flag in (*one.opts, *one.secondary_opts))
        yield f"flag {path} requires {sum(one.required for one in command.params)}"


def _routes(workspace):
    yield from (f"route GET {route.path}" for route in routes(workspace).routes if hasattr(route, "endpoint"))
    mount_api(app := FastAPI(), workspace)
    spec = app.routes[-1].app.openapi()

    def fields(schema, path):
        if "$ref" in schema:
            schema = spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        for name, inner in schema.get("properties", {}).items():
            yield f"{path}.{name}"
            yield from fields(inner, f"{path}.{name}")
        for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
            yield from fields(inner, path) if isinstance(inner, dict) else ()

    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            yield (route := f"route {method.upper()} /v1{path}")
            yield from (f"{route} ?{one['name']}" for one in operation.get("parameters", ()) if one["in"] == "query")
            for label, part in {"body": operation.get("requestBody", {}), **operation["responses"]}.items():
                for content in part.get("content", {}).values():
                    yield from fields(content["schema"], f"{route} {label}")


def _metrics(workspace):
    yield from (f"metric {one.name}" for one in workspace.metrics.registry.collect() if one.name.startswith("csks_"))


def _json(workspace, csks):
    for command in COMMANDS:
        yield from _keys(csks(*command.split(), "--json"), f"json csks {command.split(' --')[0]} ")
    asked = {"documents": ["Ada."], "max_tokens": 1}
    bodies = {"chat/completions": asked | {"messages": [{"role": "user", "content": "Who?"}]}, "search": {}}
    with api_in_thread(workspace) as url:
        for path, body in (bodies | {"compare": asked | {"question": "Who?"}}).items():
            yield from _keys(httpx2.post(f"{url}/{path}", json=body, timeout=60).json(), f"json /v1/{path} ")
        for path in ("models", "jobs", "jobs/1/log", "evaluations/1", "history", "history/overview"):
            yield from _keys(httpx2.get(f"{url}/{path}").json(), f"json /v1/{path} ")


def _keys(value, path):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield path + key
        if not key.endswith("citations"):  # A random model's answer may have none, and `Citation` pins their fields.
            yield from _keys(inner, f"{path}{key}.")
    for inner in value if isinstance(value, list) else ():
        yield from _keys(inner, path)
