"""Short ways to see what the readers make of a file."""

from retrieval import readers


def read(name, content):
    return readers.read(name, content if isinstance(content, bytes) else content.encode())


def sections(name, content):
    """Each one's heading and text, without the tables that are also kept whole."""
    return [(section.heading, section.text) for section in read(name, content).sections if section.kind != "table"]


def texts(name, content):
    return [text for _, text in sections(name, content)]


def wholes(name, content):
    return [section.text for section in read(name, content).sections if section.kind == "table"]
