"""`socialrec train --algorithm merp` for spark-submit."""

from socialrec_spark.cli.main import main

main("train", "--algorithm", "merp")
