"""The Spark session that `socialrec`, the tests and the benchmarks start for themselves."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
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
    graphframes: bool = True,
    verbose: bool = False,
    native_blas: bool = False,
    conf: Mapping[str, str] | None = None,
) -> SparkSession:
    """A session on this machine's cores. `graphframes` fetches that JAR, once, from Maven Central.

    The JVM's native BLAS is off by default: Word2Vec's vectors are so short that each call costs more than it saves.
    """
    if not (
        shutil.which("java")
        or shutil.which("java", path=os.path.join(os.environ.get("JAVA_HOME", ""), "bin"))
    ):
        raise SocialRecError(
            "Spark needs Java 17 or later, and none was found: install a JDK, or set JAVA_HOME"
        )
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    java_options = [
        "-XX:+UseParallelGC",
        "-XX:NewRatio=4",
        # Fewer page faults. Where the system has no such pages, the JVM must neither fail nor print.
        "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseTransparentHugePages -Xlog:pagesize=off",
        f"-Ddev.ludovic.netlib.blas.allowNative={str(native_blas).lower()}",
    ]
    if not verbose:
        java_options.append(f"-Dlog4j2.configurationFile={QUIET_LOG.as_uri()}")
    settings = {
        "spark.master": "local[*]",
        "spark.app.name": "socialrec",
        # The rest of the memory is for the Python processes, which do the maths.
        "spark.driver.memory": f"{max(psutil.virtual_memory().total // 4 // 2**20, 1024)}m",
        # Word2Vec's vectors and the edges on their way to the driver are outside Spark's accounting.
        "spark.memory.fraction": "0.25",
        "spark.driver.maxResultSize": "0",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(os.cpu_count()),
        "spark.python.unix.domain.socket.enabled": str(os.name == "posix").lower(),
        "spark.python.daemon.module": "socialrec_spark.daemon",
        # Tasks read and write hundreds of megabytes.
        "spark.buffer.size": str(2**20),
        "spark.rpc.message.maxSize": "512",
        "spark.task.maxDirectResultSize": "256m",
        "spark.executorEnv.GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        # Nothing crosses a network here, so compressing only costs time.
        "spark.shuffle.compress": "false",
        "spark.broadcast.compress": "false",
        "spark.broadcast.checksum": "false",
        "spark.driver.extraJavaOptions": " ".join(java_options),
    }
    if graphframes:
        from socialrec_spark.graph.jar import package_coordinate

        settings["spark.jars.packages"] = package_coordinate()
    with nullcontext() if verbose else _stderr_held_back():
        return SparkSession.builder.config(map={**settings, **(conf or {})}).getOrCreate()


@contextmanager
def _stderr_held_back() -> Iterator[None]:
    """The JVM inherits a scratch file as its stderr, for its banners. That is shown only if it fails to start."""
    ours = os.dup(2)
    with tempfile.TemporaryFile() as scratch:
        os.dup2(scratch.fileno(), 2)
        try:
            yield
        except Exception as error:
            scratch.seek(0)
            raise SocialRecError(
                f"Spark did not start: {error}\n{scratch.read().decode(errors='replace')[-2000:]}"
            ) from error
        finally:
            os.dup2(ours, 2)
            os.close(ours)


def classic_session(owner: Any) -> SparkSession:
    """The session of a DataFrame, or the session itself, unless it belongs to Spark Connect."""
    if ".connect." in type(owner).__module__:
        raise InputError(NO_CONNECT)
    return owner if isinstance(owner, SparkSession) else owner.sparkSession
