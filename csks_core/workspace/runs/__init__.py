"""Evaluations, calibrations and trainings, with the data sets that they read and the pairs that they make."""
