"""`socialrec embed` for spark-submit."""

from socialrec_spark.cli.main import main

main("embed")
