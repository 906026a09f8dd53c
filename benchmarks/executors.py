"""SPMF at 10M on one executor of one core and on two, through spark-submit with conf/cluster.properties.

python -m benchmarks.executors

Each cluster, with its driver, is confined to one core for each executor. Only the file's sizes are changed.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

from benchmarks.data import cached
from benchmarks.scaling import fit_seconds
from benchmarks.timing import heading, row

ROOT = Path(__file__).parents[1]
PROPERTIES = ROOT / "conf/cluster.properties"
# What `local-cluster` needs to start executors from pip's copy of Spark.
LOCAL_CLUSTER = {
    "PYSPARK_PYTHON": sys.executable,
    "SPARK_HOME": str(Path(pyspark.__file__).parent),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_SCALA_VERSION": "2.12" if pyspark.__version__ < "4" else "2.13",
}


def seconds_on(count: int, java_options: str) -> float:
    settings = {
        "spark.driver.memory": "4g",
        "spark.executor.memory": "4g",
        "spark.executor.cores": 1,
        "spark.executor.extraJavaOptions": java_options,
        "spark.default.parallelism": count,
        "spark.log.level": "OFF",
    }
    command = ["taskset", "-c", f"0-{count - 1}", Path(sys.executable).with_name("spark-submit")]
    command += ["--master", f"local-cluster[{count},1,4096]", "--properties-file", PROPERTIES]
    command += [word for name, value in settings.items() for word in ("--conf", f"{name}={value}")]
    environment = os.environ | LOCAL_CLUSTER | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([*command, __file__, "fit"], env=environment, check=True, capture_output=True)
    return float(done.stdout.split()[-1])


def main() -> None:
    shipped = re.search(r"^spark.executor.extraJavaOptions +(.*)", PROPERTIES.read_text(), re.MULTILINE)[1]
    heading("the executors' JVM options", "one executor, s", "two, s", "times faster")
    for label, options in {
        "the file's": re.sub(r"(ProcessorCount=)\d+", r"\g<1>1", shipped),
        "none": "",
    }.items():
        one, two = (seconds_on(count, options) for count in (1, 2))
        row(label, one, two, one / two)


if __name__ == "__main__":
    if sys.argv[1:] == ["fit"]:
        print(fit_seconds("spmf", *cached(SparkSession.builder.getOrCreate(), "10m"), repeats=3))
    else:
        main()
