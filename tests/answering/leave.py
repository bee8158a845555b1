"""A question about leave, and a target that says what a test has it say."""

import re

from csks_core import Passage
from csks_core.settings import Settings

REAL = {name: Settings.model_fields[name].default for name in ("reader", "judge")}
LEAVE = "How many days of leave do employees get?"


def leave(days, trust=0.7, document="", **fields):
    return Passage(f"Employees get {days} days of leave.", trust, document=document or f"{days}.md", fields=fields)


def reading(prompt):
    """It takes the first number of days that it is shown, and otherwise makes one up."""
    days = re.search(r"get (\d+) days", prompt)
    return {f"Employees get {days[1] if days else 99} days.": 12}
