import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests import small

# Seeded and quick. There is no deadline, since the first example may compile a kernel.
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

DATA = Path(os.environ.get("SOCIALREC_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def spark():
    from socialrec_spark.session import local_session

    session = local_session(conf={"spark.master": "local[2]", "spark.driver.memory": "3g"})
    yield session
    session.stop()


@pytest.fixture(scope="session")
def data_dir():
    assert DATA.is_dir(), f"set SOCIALREC_DATA to the folder of public data sets; {DATA} is missing"
    return DATA


@pytest.fixture(scope="session")
def ratings(spark):
    return small.frame(spark, small.small_rows()[0], small.RATINGS)


@pytest.fixture(scope="session")
def trust(spark):
    return small.frame(spark, small.small_rows()[1], small.TRUST)
