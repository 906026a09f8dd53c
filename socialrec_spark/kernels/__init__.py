"""Array maths: row sums, Gaussian updates, keyed random draws and top-k."""
