"""`socialrec train` for spark-submit."""

from socialrec_spark.cli.main import main

main("train")
