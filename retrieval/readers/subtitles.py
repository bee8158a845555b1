"""Subtitles, as running text with the time at which each paragraph starts."""

import re

import pysubs2

from retrieval.readers.decoding import decode
from retrieval.sections import Content, Section, within_limit

_PARAGRAPH = 400  # characters, after which a sentence's end starts another
_PAUSE = 4000  # milliseconds, after which any subtitle does
_SPEAKER = re.compile(r"<v(?:\.\S+)? ([^<>]{1,80})>")


def read_subtitles(data: bytes) -> Content:
    text = _SPEAKER.sub(r"\1: ", decode(data).replace("\r\n", "\n").replace("\r", "\n"))
    text = re.sub(r"(?m)^(?:NOTE|STYLE|REGION)\b(?s:.*?)(?:\n\n|\Z)|^[^\n]+\n(?=[\d:.,]+ +-->)", "", text)
    # The library takes a subtitle's last line of digits for the next one's number, so each is given one.
    kind = "vtt" if text.lstrip().startswith("WEBVTT") else "ass" if "[Events]" in text else "srt"
    text = re.sub(r"\n+(?=[\d:.,]+ +-->)", "\n\n0\n", f"\n{text}") + "\n\n0\n" if kind != "ass" else text
    paragraphs: list[tuple[int, list[str]]] = []
    end, length, last = 0, 0, ""
    for cue in within_limit(cue for cue in pysubs2.SSAFile.from_string(text, kind) if cue.is_text):
        # Automatic captions repeat each line as they scroll.
        lines = [line for line in map(str.strip, cue.plaintext.splitlines()) if line]
        if lines := lines[lines[:1] == [last] :]:
            is_full = length > _PARAGRAPH * (1 if last.endswith((".", "?", "!", "。")) else 3)
            if not paragraphs or is_full or cue.start - end > _PAUSE:
                paragraphs.append((cue.start, []))
                length = 0
            paragraphs[-1][1].extend(lines)
            length, last = length + sum(map(len, lines)), lines[-1]
        end = cue.end
    return Content([Section(" ".join(own), location=pysubs2.time.ms_to_str(start)) for start, own in paragraphs])
