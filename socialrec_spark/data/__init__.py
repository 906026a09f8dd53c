"""Reading, checking and indexing input; splits; synthetic and public data."""
