"""The experiments of the two papers, for `reproduce`."""
