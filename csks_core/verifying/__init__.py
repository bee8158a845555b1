"""Whether passages support an answer, and whether they disagree with each other."""
