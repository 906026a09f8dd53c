"""`socialrec compare` for spark-submit."""

from socialrec_spark.cli.main import main

main("compare")
