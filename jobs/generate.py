"""`socialrec generate` for spark-submit."""

from socialrec_spark.cli.main import main

main("generate")
