import bz2
import gzip
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from socialrec_spark import Bias
from socialrec_spark.data.files import EmptyInputError, ReadOptions, check_roles, read_table
from socialrec_spark.data.reading.sources import SAMPLE_BYTES
from socialrec_spark.errors import InputError

CLEAN = "user,item,rating\n007,café,3.5\n7,0345,5\n9007199254740993,345,1\n"
ROWS = [("007", "café", 3.5), ("7", "0345", 5.0), ("9007199254740993", "345", 1.0)]
LONG = b"user,item,rating\n" + b"ana,x,3\n" * (SAMPLE_BYTES // 8)
NEW_YEAR = 1_704_067_200.0


@pytest.fixture
def read(spark, tmp_path):
    def write_and_read(content, kind="ratings", name="data.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(spark, str(tmp_path / name), kind, ReadOptions(**options))

    return write_and_read


def rows(table):
    return sorted(map(tuple, table.frame.collect()))


FORMS = {
    "spaces.txt": " 007  café 3.5\r\n# note\n7\t0345 5 \r\n\r\n9007199254740993 345 1",
    "colons.bz2": bz2.compress(CLEAN.partition("\n")[2].replace(",", "::").encode()),
    "pipes.gz": gzip.compress(CLEAN.replace(",", " | ").encode()),
    "sheet.csv": "\ufeffExport;;\n;;\n" + CLEAN.replace(",", ";").replace(".", ",") + ";;\n",
    "marked.csv": '\ufeff"007","café","3,5"\r\n"7","0345",5\r\n9007199254740993, "345",1\r\n',
    "unicode.txt": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "reviews.csv": 'text,stars,ISBN,User-ID\n"a,\n""b""",3.5,café,007\n'
    ',5,0345,7\n5" disk,1,345,9007199254740993\n',
    "log.jsonl": '{"user":"007","asin":"caf\\u00e9","overall":3.5}\n\n'
    '{"overall":"5","user":7,"asin":"0345"}\n'
    '{"user":9007199254740993,"asin":345,"overall":1,"more":[1]}\n',
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(read, name):
    assert rows(read(FORMS[name], name=name)) == ROWS


def test_an_encoding_keeps_similar_ids_apart(read):
    text = "user,item,rating\nrené,€,1\nrenè,x,2\n"
    assert rows(read(text.encode("cp1252"), encoding="cp1252")) == [("renè", "x", 2), ("rené", "€", 1)]


@pytest.mark.parametrize("place", ["another thread", "another session"])
def test_a_fit_reads_with_the_settings_of_the_frames_own_session(spark, tmp_path, place):
    (tmp_path / "data.csv").write_bytes('user,item,rating\n"rené",€,1\nrenè,x,2\n'.encode("cp1252"))
    session = spark.newSession() if place == "another session" else spark
    frame = read_table(session, str(tmp_path / "data.csv"), "ratings", ReadOptions(encoding="cp1252")).frame
    spark.conf.set("spark.sql.legacy.javaCharsets", place == "another thread")
    with ThreadPoolExecutor(1) as pool:
        model = pool.submit(Bias().fit, frame).result() if place == "another thread" else Bias().fit(frame)
    assert sorted(model.fitted.indexed.users.ids.to_pylist()) == ["renè", "rené"]


def test_quotes_that_first_appear_late(read):
    assert rows(read(LONG + b'"b,\nc",y,4\n'))[-1] == ("b,\nc", "y", 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("user,item,rating\n", "is empty"),
        (b"PK\x03\x04", "workbook"),
        (b"PAR1\x00\x00 cut short", "cannot read"),
        (CLEAN + ",x,1\n ,x,1\n", r"2 row\(s\) have no user id.*',x,1'"),
        (CLEAN + 'a,x,NaN\nb,x,inf\nc,x,\nd,x,"1,234"\n', r"4 row\(s\) have a rating.*'a,x,NaN'"),
        (CLEAN + "a,x,3,5\n", "do not have 3 fields.*'a,x,3,5'"),
        (CLEAN + '"a",x,3,5\n', "do not have 3 fields"),
        (CLEAN + '"a"b",x,3\n', "on line 5 holds a lone quote"),
        ('user,item,rating,text\na,x,1,"open\nb,y,2,fine\n', "never closes"),
        ("user,item,rating,date\na,x,1,01/02/2024\n", "year-first date"),
        ('{"user":1,"item":2,"rating":3}\n{"user":1,"it\n', "not JSON objects"),
        ('[{"user":1,"item":2,"rating":3}]', "not JSON lines"),
    ],
)
def test_bad_input_is_refused_by_name(read, content, message):
    with pytest.raises(InputError, match=rf"data\.txt.*{message}|{message}.*data\.txt"):
        read(content)


def test_bytes_that_do_not_decode_cannot_be_skipped(read):
    with pytest.raises(InputError, match=r"2 row\(s\).*--encoding.*ren"):
        read(LONG + b"ren\xe9,x,1\nren\xe8,x,2\n", skip_bad_rows=True)


def test_skipped_rows_are_counted(read):
    table = read(CLEAN + "a,x,n/a\n,x,1\n", skip_bad_rows=True)
    assert (rows(table), table.rows, table.skipped_rows) == (ROWS, 3, 2)
    assert "'a,x,n/a'" in table.notes[-1]


def test_times_are_epoch_seconds_in_any_zone(read, spark):
    times = [
        "1704067200",
        "1704067200000",
        "1704067200000000000",
        "2024-01-01",
        "2024/1/1",
        "2024-01-01 00:00",
    ]
    times += ["2024-01-01T00:00:00.000Z", "2024-01-01T02:00+02:00", "2024-01-01 00:00:00 UTC"]
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    try:
        table = read("".join(f"a,x,1,{time}\n" for time in times))
        assert [row.time for row in table.frame.collect()] == [NEW_YEAR] * len(times)
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    assert "user='a', item='x', rating='1', time='1704067200'" in table.notes[0]


def test_pairs_keep_their_other_columns(read):
    table = read("Order.No,item_id,user_id\n01,x,ana\n", "pairs")
    assert table.frame.first().asDict() == {"user": "ana", "item": "x", "Order.No": "01"}


def test_vectors_from_columns_must_be_whole(read):
    assert rows(read("2 2\n7 0.5 1\nb -1 2\n", "embeddings")) == [("7", [0.5, 1]), ("b", [-1, 2])]
    with pytest.raises(InputError, match="different lengths"):
        read('{"user":1,"vector":[1]}\n{"user":2,"vector":[1,2]}\n', "embeddings")


def test_folders_and_globs_of_text(spark, tmp_path):
    folder = tmp_path / "days [1]"
    (folder / "later").mkdir(parents=True)
    for name, text in {
        "0.csv": "",
        "a.csv": "src,dst\na,b\n",
        "later/b.csv": "src,dst\nb,c\n",
        "_log": "x",
    }.items():
        (folder / name).write_text(text)
    assert rows(read_table(spark, str(folder), "trust")) == [("a", "b"), ("b", "c")]
    (folder / "c.csv").write_text("dst,src\nb,c\n")
    with pytest.raises(InputError, match=r"headers unlike.*c\.csv"):
        read_table(spark, f"{tmp_path}/*/*.csv", "trust", ReadOptions(skip_bad_rows=True))
    with pytest.raises(InputError, match="does not exist"):
        read_table(spark, f"{tmp_path}/*.tsv", "trust")


def test_typed_formats_keep_the_types_of_ids(spark, tmp_path):
    frame = pd.DataFrame(
        {"UserID": [2**62], "item": ["007"], "stars": [4], "time": pd.to_datetime(["2024-01-01"])}
    )
    frame.to_parquet(tmp_path / "pandas")
    typed = spark.sql(f"SELECT {2**62} AS user, '007' AS item, 4 AS rating, DATE'2024-01-01' AS date")
    typed.write.partitionBy("date").orc(str(tmp_path / "orc"))
    typed.createOrReplaceTempView("typed_ratings")
    for path in (f"{tmp_path}/pandas", f"{tmp_path}/orc", "table:typed_ratings"):
        assert rows(read_table(spark, path, "ratings")) == [(2**62, "007", 4.0, NEW_YEAR)]
    spark.catalog.dropTempView("typed_ratings")
    with pytest.raises(InputError, match="typed_ratings"):
        read_table(spark, "table:typed_ratings", "ratings")


def test_typed_formats_are_checked_too(read):
    with pytest.raises(InputError, match=r"1 row\(s\) have no src id.*src=null dst=3"):
        read(pd.DataFrame({"src": [1, None], "dst": [2, 3]}).to_parquet(), "trust")
    with pytest.raises(EmptyInputError):
        read(pd.DataFrame({"user": [1]}).head(0).to_parquet(), "users")


def test_items_that_match_the_graph_need_columns(read):
    trust = read("ana bo\nbo cy\n", "trust", "trust.txt")
    check_roles(read("ana,x,1\nbo,y,2\n"), trust)
    swapped = "x,ana,1\ny,bo,2\n"
    with pytest.raises(InputError, match=r"'x,ana,1'.*--columns"):
        check_roles(read(swapped), trust)
    named = read(swapped, columns="item,user,rating")
    check_roles(named, trust)
    assert rows(named) == [("ana", "x", 1), ("bo", "y", 2)]


@pytest.mark.real_data
@pytest.mark.parametrize("kind", ["ratings", "trust"])
def test_files_as_users_bring_them(spark, data_dir, kind):
    def essence(file):
        options = ReadOptions(columns="item,user,rating,time" if "item-first" in file.name else None)
        frame = read_table(spark, str(file), kind, options).frame
        if kind == "ratings":
            return sorted(frame.select("user", "item", "rating").collect())
        friends = frame.where("weight > 0") if "weight" in frame.columns else frame
        return set(friends.where("src != dst").select("src", "dst").collect())

    folder = data_dir.parent / "files"
    clean, files = essence(folder / f"{kind}.csv"), sorted(folder.glob(f"{kind}*"))
    assert len(clean) == {"ratings": 31, "trust": 16}[kind] and len(files) > 4
    for file in files:
        assert essence(file) == clean, file.name
