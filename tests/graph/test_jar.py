import pytest

from socialrec_spark.errors import InputError
from socialrec_spark.graph.embedding import EmbeddingSettings, embed
from socialrec_spark.graph.jar import coordinate_for, package_coordinate
from tests.graph.graphs import star


@pytest.mark.parametrize(
    ("versions", "artifact"),
    [
        (("4.3.0", "0.12.3"), "graphframes-spark4_2.13:0.12.3"),
        (("4.0.1", "0.11.0"), "graphframes-spark4_2.13:0.11.0"),
        (("3.5.10", "0.11.0"), "graphframes-spark3_2.12:0.11.0"),
        (("3.5.10", "0.12.3"), "graphframes-spark3_2.12:0.11.0"),
        (("3.5.1", "0.11.0", "2.13.8"), "graphframes-spark3_2.13:0.11.0"),
    ],
)
def test_the_coordinate_follows_spark_and_scala(versions, artifact):
    assert coordinate_for(*versions) == f"io.graphframes:{artifact}"


def test_walks_without_the_jar_give_the_packages_line(spark):
    # Spark's own class loader is what a session started without --packages would have.
    jvm = spark.sparkContext._jvm
    thread = jvm.Thread.currentThread()
    loader = thread.getContextClassLoader()
    thread.setContextClassLoader(jvm.ClassLoader.getSystemClassLoader())
    try:
        with pytest.raises(InputError, match=f"--packages {package_coordinate()}\n"):
            embed(spark, star(3), EmbeddingSettings())
    finally:
        thread.setContextClassLoader(loader)
