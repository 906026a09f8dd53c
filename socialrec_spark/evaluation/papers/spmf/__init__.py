"""Sections III and V of the SPMF-MNAR paper."""
