"""Numbers in sentences."""


def counted(count: int, noun: str) -> str:
    """As in “1 step” and “1,200 steps”."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
