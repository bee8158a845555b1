"""Asks a running `csks serve` about its documents. It needs `pip install openai`."""

import os
import sys

from openai import OpenAI

client = OpenAI(
    base_url=os.environ.get("API_URL", "http://127.0.0.1:7860/v1"), api_key=os.environ.get("API_KEY", "none")
)
reply = client.chat.completions.create(
    model="csks",
    messages=[{"role": "user", "content": sys.argv[1]}],
    extra_body={"collection": "default"},
)
print(reply.choices[0].message.content)
print(reply.alpha_reason)
