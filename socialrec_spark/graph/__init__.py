"""Embeddings of the social graph."""
