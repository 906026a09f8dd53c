"""The steps behind `data.files.read_table`: find files, learn their layout, parse, check."""
