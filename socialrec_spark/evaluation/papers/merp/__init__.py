"""Section 3 of the MERP paper."""
