"""`socialrec analyze` for spark-submit."""

from socialrec_spark.cli.main import main

main("analyze")
