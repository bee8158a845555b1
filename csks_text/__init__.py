"""What search and answering both need to know of a text: its words, its language and its structure."""
