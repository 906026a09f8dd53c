"""How the start of a text file is understood. None of this needs a JVM."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from socialrec_spark.data.reading.columns import KINDS, ReadOptions
from socialrec_spark.data.reading.encoding import decode_start
from socialrec_spark.data.reading.layout import SEPARATORS, learn_layout
from socialrec_spark.data.reading.sources import Files
from socialrec_spark.errors import InputError


def learn(text, kind="ratings", **options):
    return learn_layout("f.csv", text, KINDS[kind], ReadOptions(**options), [])


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(SEPARATORS),
    st.permutations(range(4)),
    st.sampled_from([str, str.upper, '"{}"'.format]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "Export of 2 May\n\n", "# made by hand\n"]),
)
def test_usual_headers_are_found_in_any_order_and_dress(separator, order, dress, line_end, title):
    table = [["userId", "Movie_ID", "rating", "timestamp"], ["ana", "x", "4.5", "1"], ["7", "y", "3", "2"]]
    layout = learn(title + line_end.join(separator.join(dress(row[at]) for at in order) for row in table))
    assert layout.separator == separator
    assert layout.roles == {role: order.index(at) for at, role in enumerate(KINDS["ratings"].headers)}


@pytest.mark.parametrize(
    ("text", "kind", "options", "separator", "roles", "skipped"),
    [
        ("a;x;3,5\nb;y;4,5\n", "ratings", {}, ";", "user item rating", 0),
        ("a x 3,5\nb y 4,5\n", "ratings", {}, " ", "user item rating", 0),
        ("Ann Lee\tBig Fish\t3\n", "ratings", {}, "\t", "user item rating", 0),
        ("#tag,x,3\nb,y,4\n", "ratings", {}, ",", "user item rating", 0),
        ("# edges from source to target\n1 2\n2 3\n", "trust", {}, " ", "src dst", 1),
        ("# dst src\n1 2\n2 3\n", "trust", {}, " ", "dst src", 1),
        ("% sym\n1 2 1 1000000000\n", "trust", {}, " ", "src dst weight", 1),
        ("who,what,n\na,x,3\n", "events", {"names": {"user": "who", "item": "What"}}, ",", "user item", 1),
        ("who,what,n\na,x,3\n", "ratings", {"columns": "item,user,rating"}, ",", "item user rating", 1),
        ("user,item,rating\na,x,3\n", "ratings", {"columns": "item,user,rating"}, ",", "user item rating", 1),
        ("user,item,plays,date\na,x,3,May\n", "events", {"names": {"time": "-"}}, ",", "user item rating", 1),
        ("a b\nb c\n", "trust", {"columns": "item,user,rating"}, " ", "src dst", 0),
        ("User ID\nAnn Lee\nBo Ray\n", "users", {}, ",", "user", 1),
        ("abc\n1\n2\n", "users", {}, ",", "user", 0),
        ("2 3\na 1 2 3\nb 4 5 6\n", "embeddings", {}, " ", "user", 1),
    ],
)
def test_layouts(text, kind, options, separator, roles, skipped):
    layout = learn(text, kind, **options)
    assert layout.separator == separator
    assert layout.roles == {role: at for at, role in enumerate(roles.split())}
    assert len(layout.above) + (layout.header is not None) == skipped


@pytest.mark.parametrize(
    ("text", "kind", "options", "message"),
    [
        (" \n\n", "ratings", {}, "is empty"),
        ("user,item,liking\na,x,3\n", "ratings", {}, "no rating column.*'liking'.*--rating-col"),
        ("who,what,n\na,x,3\n", "ratings", {}, "no user column"),
        ("user,item,rating\n", "ratings", {"names": {"time": "when"}}, "no column 'when'"),
        ("user,item,rating,rating\n", "ratings", {}, "two columns named 'rating'"),
        ("a,x\n", "ratings", {}, "has 2 column.*needs user, item, rating"),
        ("a,x,3,4,5\n", "ratings", {}, "5 columns; its first row is 'a,x,3,4,5'.*--columns"),
        ("a,x,1260759144,4\n", "ratings", {}, "look like timestamps.*'a,x,1260759144,4'.*--columns"),
        ("a,x,2024-01-02\n", "events", {}, "look like timestamps"),
        ("1 2 1260759144\n", "trust", {}, "weights look like timestamps.*--trust-columns"),
        ("Ann Lee\nBo Ray\n", "users", {}, "2 columns"),
        ("a,x,3,4\n", "ratings", {"columns": "item,user,rating"}, "names 3 columns, but f.csv has 4"),
        ("a,x,3\n", "ratings", {"columns": "user,user,rating"}, "twice"),
        ("a,x,3\n", "ratings", {"columns": "user,film,rating"}, "not 'film'"),
        ("a,x,3\n", "ratings", {"columns": "user,item,-"}, "no rating column"),
    ],
)
def test_refusals(text, kind, options, message):
    with pytest.raises(InputError, match=message):
        learn(text, kind, **options)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=32), max_size=12), max_size=5))
@example(["Noë Pérö-Façüâ"] * 5 + ["josé", "café"])
def test_utf8_is_never_taken_for_another_encoding(ids):
    text = "user\n" + "\n".join(ids)
    assert decode_start(Files("f.csv", [], text.encode(), "text", False, False), None, []) == (text, "utf-8")
