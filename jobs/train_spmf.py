"""`socialrec train --algorithm spmf` for spark-submit."""

from socialrec_spark.cli.main import main

main("train", "--algorithm", "spmf")
