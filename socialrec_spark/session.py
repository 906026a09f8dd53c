"""The Spark session that `socialrec`, the tests and the benchmarks start for themselves."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil
from pyspark.sql import SparkSession

from socialrec_spark.errors import InputError, SocialRecError

QUIET_LOG = Path(__file__).with_name("quiet-log4j2.properties")
NO_CONNECT = (
    "socialrec_spark needs a classic Spark session: it uses RDDs and broadcasts, which Spark Connect lacks. "
    "Run it with spark-submit, or start the session without `remote` or SPARK_REMOTE."
)


def local_session(
    graphframes: bool = True, verbose: bool = False, conf: Mapping[str, str] | None = None
) -> SparkSession:
    """A session on this machine's cores. `graphframes` fetches that JAR, once, from Maven Central."""
    if not (
        shutil.which("java")
        or shutil.which("java", path=os.path.join(os.environ.get("JAVA_HOME", ""), "bin"))
    ):
        raise SocialRecError(
            "Spark needs Java 17 or later, and none was found: install a JDK, or set JAVA_HOME"
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.master": "local[*]",
        "spark.app.name": "socialrec",
        # The rest of the memory is for the Python processes, which do the maths.
        "spark.driver.memory": f"{max(psutil.virtual_memory().total // 4 // 2**20, 1024)}m",
        "spark.driver.maxResultSize": "0",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
        "spark.python.unix.domain.socket.enabled": str(os.name == "posix").lower(),
        # Nothing crosses a network here, so compressing only costs time.
        "spark.shuffle.compress": "false",
        "spark.broadcast.compress": "false",
        "spark.driver.extraJavaOptions": "-XX:+UseParallelGC"
        + ("" if verbose else f" -Dlog4j2.configurationFile={QUIET_LOG.as_uri()}"),
    }
    if graphframes:
        from socialrec_spark.graph.jar import package_coordinate

        settings["spark.jars.packages"] = package_coordinate()
    return SparkSession.builder.config(map={**settings, **(conf or {})}).getOrCreate()


def classic_session(owner: Any) -> SparkSession:
    """The session of a DataFrame, or the session itself, unless it belongs to Spark Connect."""
    if ".connect." in type(owner).__module__:
        raise InputError(NO_CONNECT)
    return owner if isinstance(owner, SparkSession) else owner.sparkSession
