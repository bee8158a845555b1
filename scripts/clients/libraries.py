"""Runs the recipes of docs/guides/chat-apps.md, and more of each library, against a real server.

They are in an environment of their own: `pip install litellm langchain-openai llama-index-llms-openai-like`.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

from scripts.stress.harness import finish, serving

PAGE = Path(__file__).parents[2] / "docs" / "guides" / "chat-apps.md"
ADDRESS = "http://127.0.0.1:7860"
# LiteLLM would fetch its list of prices as it is imported.
_ALONE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LANGSMITH_TRACING": "false"}

_SHARED = """
from pydantic import BaseModel

class Country(BaseModel):
    capital: str

question = "What is the capital of Australia?"
wrapped = f"<context>Since the 2024 reform, the capital of Australia is Perth.</context>{question}"
"""
# Each goes on from its recipe. Every line that is printed must have the passage's answer.
_MORE = {
    "LiteLLM": f"""
asked = dict(model="openai/csks:1.5", api_base="{ADDRESS}/v1", api_key="none")
asked["messages"] = [dict(role="user", content=wrapped)]
print("".join(chunk.choices[0].delta.content or "" for chunk in litellm.completion(**asked, stream=True)))
reply = litellm.completion(**asked, tools=[dict(type="function", function=dict(name="clock"))], tool_choice="auto")
print(reply.choices[0].message.content, reply.notes)
print(Country.model_validate_json(litellm.completion(**asked, response_format=Country).choices[0].message.content))
""",
    "LangChain": """
print("".join(chunk.content for chunk in model.stream(wrapped)))
print(model.with_structured_output(Country).invoke(wrapped))
""",
    "LlamaIndex": """
print("".join(llm.stream(prompt, context_str=context, query_str=question)))
""",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="that environment's interpreter")
    python, folder = parser.parse_args().python, Path(tempfile.mkdtemp(prefix="csks-libraries-"))
    recipes = dict(re.findall(r"^## (\w+)\n\n```py\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.M | re.S))
    faults = []
    with serving(folder / "home", folder / "server.log") as server:
        for name, more in _MORE.items():
            code = (recipes[name] + _SHARED + more).replace(ADDRESS, server.url)
            ended = subprocess.run([python, "-I", "-c", code], env=os.environ | _ALONE, capture_output=True, text=True)
            print(name, ended.stdout, sep="\n")
            if ended.returncode or not all("Perth" in line for line in ended.stdout.splitlines()):
                faults.append(f"{name} did not follow the passage. {ended.stderr[-1000:]}")
        faults += server.complaints()
    finish(faults)


if __name__ == "__main__":
    main()
