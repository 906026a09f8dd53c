"""`socialrec tune` for spark-submit."""

from socialrec_spark.cli.main import main

main("tune")
