"""Blocks, the protocols that algorithms and back ends meet, and the one training loop."""
