import json
import random

import pandas as pd
import pytest

from socialrec_spark.data.files import read_table
from socialrec_spark.engine.outputs import UNFINISHED, check_output, write_output
from socialrec_spark.errors import InputError

AWKWARD_IDS = (  # noqa: SIM905
    'say "hi"|"|a,b|a;b|two\nlines|crlf\r\nin|cr\r|end\n| lead|trail | |\t|#tag|# note|NULL|NaN|\\N|=1+1|'
    "'=1|007|back\\|\\\"|é|😀|user|\ufeff|\ufffd"
).split("|")


def scores(spark):
    return spark.sql(
        "SELECT id AS user, id * 2 AS item, IF(id = 0, 'user', 'none') AS coldStart FROM range(0, 4, 1, 2)"
    )


def test_a_plain_folder_with_its_manifest(spark, tmp_path):
    manifest = write_output(scores(spark), str(tmp_path), manifest={"model": "v1"})
    assert manifest.items() >= {"model": "v1", "rows": 4, "coldShare": 0.25}.items()
    assert json.loads((tmp_path / "_manifest.json").read_text()) == manifest
    assert sorted(pd.read_parquet(tmp_path).item) == [0, 2, 4, 6]
    assert (
        max(tmp_path.iterdir(), key=lambda f: (f.stat().st_mtime_ns, f.name == "_SUCCESS")).name == "_SUCCESS"
    )
    with pytest.raises(InputError, match="already holds"):
        check_output(spark, str(tmp_path), versioned=False)


def test_a_table_without_rows_is_written(spark, tmp_path):
    manifest = write_output(scores(spark).where("false"), str(tmp_path))
    assert (manifest["rows"], manifest["coldShare"]) == (0, 0)
    assert list(pd.read_parquet(tmp_path).columns) == ["user", "item", "coldStart"]


def test_a_failed_run_leaves_the_previous_version_live(spark, tmp_path):
    write_output(scores(spark), str(tmp_path), versioned=True)
    write_output(scores(spark).limit(3), str(tmp_path), versioned=True)
    with pytest.raises(Exception, match="broken"):
        write_output(spark.sql("SELECT string(raise_error('broken')) AS a"), str(tmp_path), versioned=True)
    assert read_table(spark, str(tmp_path), "pairs").rows == 3
    assert len(list(tmp_path.glob("v*"))) == 2


def test_a_rerun_replaces_what_a_killed_run_left_and_nothing_else(spark, tmp_path):
    for name in (UNFINISHED, "part-00000-old.parquet", "thesis.tex"):
        (tmp_path / name).write_text("half")
    with pytest.raises(InputError, match="incomplete"):
        read_table(spark, str(tmp_path), "pairs")
    for versioned in (False, True):
        with pytest.raises(InputError, match="holds"):
            write_output(scores(spark), str(tmp_path), versioned=versioned)
    (tmp_path / "thesis.tex").unlink()
    write_output(scores(spark), str(tmp_path))
    assert len(pd.read_parquet(tmp_path)) == 4


@pytest.mark.parametrize(("kind", "columns"), [("pairs", ["user", "item"]), ("users", ["user"])])
def test_ids_survive_csv(spark, tmp_path, kind, columns):
    draws = random.Random(0)
    ids = [*AWKWARD_IDS, "nul\0"] + ["".join(draws.choices(AWKWARD_IDS, k=3)) for _ in range(300)]
    rows = list(zip(ids, reversed(ids), strict=True)) if kind == "pairs" else [(each,) for each in ids]
    values = ", ".join(
        "(" + ", ".join(f"string(X'{each.encode().hex()}')" for each in row) + ")" for row in rows
    )
    frame = spark.sql(f"VALUES {values}").toDF(*columns)
    assert write_output(frame, str(tmp_path), "csv")["formulaRows"] > 0
    assert sorted(map(tuple, read_table(spark, str(tmp_path), kind).frame.collect())) == sorted(rows)


def test_vectors_survive_csv_as_json(spark, tmp_path):
    write_output(spark.sql("SELECT 'ana' AS user, array(0.5F, -2F) AS vector"), str(tmp_path), "csv")
    assert json.loads(pd.read_csv(next(tmp_path.glob("part-*"))).vector[0]) == [0.5, -2]
    assert tuple(read_table(spark, str(tmp_path), "embeddings").frame.first()) == ("ana", [0.5, -2])
