"""The methods that CSKS is measured against."""
