"""Fixtures for a real S3 server on loopback. A test module imports `s3_server`, `s3_spark` and `s3_root`.

hadoop-aws must be on the class path when the JVM starts, so these tests run apart: `pytest -m s3`.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import ExitStack
from pathlib import Path

import pyspark
import pytest
from pyspark.sql import SparkSession

BUCKET = "socialrec"
IDENTITIES = [
    {"name": "test", "credentials": [{"accessKey": "test", "secretKey": "test"}], "actions": ["Admin"]},
    {"name": "anonymous", "actions": ["Admin"]},  # makes the bucket
]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def put_once_up(url, server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 60
    while True:
        try:
            opener.open(urllib.request.Request(url, b"", method="PUT"), timeout=20).close()
            return
        except OSError:
            if server.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.5)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    """The endpoint of a SeaweedFS server that has one bucket."""
    assert shutil.which("weed"), "these tests need SeaweedFS's `weed` on PATH; conda-forge has `seaweedfs`"
    folder = tmp_path_factory.mktemp("seaweedfs")
    flags = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    (folder / "users.json").write_text(json.dumps({"identities": IDENTITIES}))
    command = ["weed", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", f"-s3.localSocket={folder}/s3", f"-filer.localSocket={folder}/filer"]
    command += [f"-s3.config={folder}/users.json", *(f"-{flag}={port}" for flag, port in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        put_once_up(f"{endpoint}/{BUCKET}", server)
        yield endpoint
    finally:
        server.kill()
        server.wait()


def s3_settings(endpoint):
    """Spark's settings for that server. Fixed credentials and region keep the SDK from looking elsewhere."""
    hadoop = next(Path(pyspark.__file__).parent.glob("jars/hadoop-client-api-*.jar")).stem.rpartition("-")[2]
    s3a = {
        "endpoint": endpoint,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "connection.ssl.enabled": "false",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": "test",
        "secret.key": "test",
    }
    return {
        "spark.jars.packages": f"org.apache.hadoop:hadoop-aws:{hadoop}",
        **{f"spark.hadoop.fs.s3a.{name}": value for name, value in s3a.items()},
    }


@pytest.fixture(scope="session")
def s3_spark(s3_server):
    assert SparkSession.getActiveSession() is None, "run the S3 tests by themselves: pytest -m s3"
    os.environ.update(PYSPARK_PYTHON=sys.executable, AWS_EC2_METADATA_DISABLED="true")
    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2", **s3_settings(s3_server)}
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def s3_root(s3_spark):
    """The URI of a folder that does not exist yet."""
    return f"s3a://{BUCKET}/{uuid.uuid4().hex}"
