"""Which GraphFrames JAR suits this installation, and whether a session has it."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from socialrec_spark.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ENTRY_CLASS = "org/graphframes/GraphFramePythonAPI.class"
# The newest graphframes-py has no JAR for Spark 3. The calls that walks make work with this one.
_RELEASE_FOR_SPARK_3 = "0.11.0"


def coordinate_for(spark_version: str, graphframes_version: str, scala_version: str | None = None) -> str:
    """Without `scala_version`, the Scala that the pyspark package of that Spark is built with."""
    spark_major = spark_version.split(".")[0]
    scala = scala_version or ("2.12" if spark_major == "3" else "2.13")
    scala_series = ".".join(scala.split(".")[:2])
    release = _RELEASE_FOR_SPARK_3 if spark_major == "3" else graphframes_version
    return f"io.graphframes:graphframes-spark{spark_major}_{scala_series}:{release}"


def package_coordinate() -> str:
    """The value for `--packages` or `spark.jars.packages`. Starts no JVM."""
    import pyspark

    return coordinate_for(pyspark.__version__, version("graphframes-py"))


def require_jar(spark: "SparkSession") -> None:
    """Refuse a session that cannot run GraphFrames, and say how to start one that can."""
    jvm = spark.sparkContext._jvm
    assert jvm is not None
    if jvm.Thread.currentThread().getContextClassLoader().getResource(_ENTRY_CLASS) is not None:
        return
    scala_version = jvm.scala.util.Properties.versionNumberString()
    coordinate = coordinate_for(spark.version, version("graphframes-py"), scala_version)
    raise InputError(
        "Random walks need the GraphFrames JAR, which this Spark session lacks. Start Spark with\n"
        f"  --packages {coordinate}\n"
        "or choose the embedding spectral or line, which need no JAR."
    )
