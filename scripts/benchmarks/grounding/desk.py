"""A help desk of two editions of urllib3's documentation and a forum, asked with the default settings.

Whether an answer that misses its terms is wrong, or only worded otherwise, takes reading: each is printed.
"""

import argparse
import re
import tomllib
from collections import deque
from pathlib import Path
from typing import Any

from csks_core.web.api.footer import footer
from csks_core.workspace.access.users import OWNER
from csks_core.workspace.corpus.ingestion import Destination
from scripts.benchmarks.measuring import DATA, add_documents, print_table, recorded, scratch_workspace

DOCUMENTATION, FORUM = 0.9, 0.3


def has(text: str, term: str) -> bool:
    return bool(re.search(r"(?<!\w)" * term[0].isalnum() + re.escape(term) + r"(?!\w)" * term[-1].isalnum(), text))


def is_right(question: dict[str, Any], text: str) -> bool:
    wanted = all(any(has(text, one) for one in spellings) for spellings in question.get("must", [[]]))
    return wanted and not any(has(text, term) for term in question.get("must_not", ()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("editions", type=Path, nargs=2, help="folders of .rst files, each named as its version")
    parser.add_argument("answers", type=Path, help="a file for them, from which a run resumes")
    parser.add_argument("--desk", type=Path, default=DATA / "desk.toml")
    given = parser.parse_args()
    desk = tomllib.loads(given.desk.read_text("utf-8"))
    questions = {one["text"]: one for one in desk["question"]}
    with scratch_workspace() as workspace:
        for folder in given.editions:
            pages = {f"{folder.name}/{path.name}": path.read_text("utf-8") for path in sorted(folder.glob("*.rst"))}
            add_documents(workspace, pages, Destination(None, "docs", DOCUMENTATION, (("version", folder.name),)))
        posts = {f"{name}.md": text for name, text in desk["forum"].items()}
        add_documents(workspace, posts, Destination(None, "forum", FORUM))

        def asked(text: str) -> dict[str, Any]:
            reply = deque(workspace.answer(workspace.profiles.question(text), OWNER), maxlen=1)[0]
            answer, read = reply.steered, [passage.document for passage in reply.used()]
            supported = bool(answer.citations) and all(one.supported for one in answer.citations)
            return {"text": answer.text, "footer": footer(reply), "read": read, "supported": supported}

        records = recorded(given.answers, questions, asked)
    kinds: dict[str, list[int]] = {}
    for text, record in records.items():
        outcome = 0 if is_right(questions[text], record["text"]) else 1 + record["supported"]
        kinds.setdefault(questions[text]["kind"], [0, 0, 0])[outcome] += 1
        print(f"## {'(not right) ' * bool(outcome)}{text}\n{record['read']}\n{record['text']}{record['footer']}\n")
    print_table(
        ["Kind", "Right", "Not, and marked", "Not, and supported"], [[kind, *own] for kind, own in kinds.items()]
    )


if __name__ == "__main__":
    main()
