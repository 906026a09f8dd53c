"""`socialrec recommend` for spark-submit."""

from socialrec_spark.cli.main import main

main("recommend")
