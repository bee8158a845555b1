"""Questions to measure with, how they are asked and scored, and how new conflict sets are built."""
