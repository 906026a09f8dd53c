"""Metrics, comparison, tuning, data analysis and reports."""
