"""Recommenders on PySpark for ratings or likes with a social graph."""
