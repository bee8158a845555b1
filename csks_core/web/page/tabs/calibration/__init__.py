"""The Calibration tab, with its own widgets and views."""
