"""The pyspark.ml face: Params, estimators, models and their persistence."""
