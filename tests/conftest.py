import os
from pathlib import Path

import pytest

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
