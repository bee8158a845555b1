"""Text in the colour of what lies behind it, which nobody who opens the file can see."""

import re

from PIL import ImageColor

Colour = tuple[int, ...]

WHITE: Colour = (255, 255, 255)
FAINTEST = 16  # of 255: the least difference from its background at which text can be made out
LEFT_OUT = "Text that cannot be seen, such as white on white, was left out."


def colour(spelled: str | None) -> Colour | None:
    """As CSS or Office spells it."""
    text = (spelled or "").strip()
    try:
        return ImageColor.getrgb(f"#{text[-6:]}" if re.fullmatch("[0-9a-fA-F]{6}(..)?", text) else text)[:3]
    except ValueError:
        return None


def blends(ink: Colour | None, ground: Colour | None) -> bool:
    """Not so where either is unknown."""
    return bool(ink and ground and all(abs(one - other) < FAINTEST for one, other in zip(ink, ground, strict=True)))
