"""Files to top-10 for all users as one process, with SPMFPlus or with ALS. `interfaces` times it."""

import sys

from pyspark.ml.recommendation import ALS

import socialrec_spark

algorithm, ratings, trust, out = sys.argv[1:]
spark = socialrec_spark.local_session(graphframes=False, native_blas=algorithm == "als-native")
if algorithm in ("als-native", "als-java"):
    blocks = spark.sparkContext.defaultParallelism
    estimator = ALS(rank=10, maxIter=15, numUserBlocks=blocks, numItemBlocks=blocks)
else:
    estimator = socialrec_spark.SPMFPlus(trust=spark.read.parquet(trust))
estimator.fit(spark.read.parquet(ratings)).recommendForAllUsers(10).write.parquet(out)
