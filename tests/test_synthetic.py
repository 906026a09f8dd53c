import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from socialrec_spark.data.planted import World, WorldSettings
from socialrec_spark.data.synthetic import generate
from socialrec_spark.errors import InputError


def draw(**sizes):
    world = World(WorldSettings(**sizes))
    chunks = range(world.settings.chunks)
    return [
        pd.concat([pd.DataFrame(part(chunk)) for chunk in chunks]) for part in (world.ratings, world.edges)
    ]


@pytest.fixture(scope="module")
def sample():
    return draw(users=15_000, items=8_000, ratings=300_000, edges=150_000)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(2, 1500), st.integers(1, 40), st.floats(0, 0.5), st.floats(0, 0.5), st.integers(0, 9))
def test_any_size_gives_exactly_the_distinct_rows_asked_for(users, items, rated, linked, seed):
    wanted = max(1, int(rated * users * items)), int(linked * users * min(users - 1, 20))
    ratings, trust = draw(users=users, items=items, ratings=wanted[0], edges=wanted[1], seed=seed)
    assert (len(ratings), len(trust)) == wanted
    assert not ratings.duplicated(["user", "item"]).any() and not trust.duplicated().any()
    assert ratings.item.between(0, items - 1).all() and ratings.rating.isin([1, 2, 3, 4, 5]).all()
    assert trust.dst.between(0, users - 1).all() and (trust.src != trust.dst).all()


def test_activity_popularity_and_degree_have_heavy_tails(sample):
    ratings, trust = sample
    for column in (ratings.user, ratings.item, trust.src, trust.dst):
        counts = column.value_counts()
        assert counts.max() > 20 * counts.median()
    assert 0.2 < np.log(ratings.user.value_counts()).corr(np.log(trust.src.value_counts())) < 0.6


def test_friends_share_items_and_taste(sample):
    ratings, trust = sample
    ratings = ratings.assign(rating=ratings.rating - ratings.groupby("item").rating.transform("mean"))

    def co_rated(edges):
        own = edges.head(40_000).merge(ratings, left_on="src", right_on="user")
        return own.merge(ratings, left_on=["dst", "item"], right_on=["user", "item"])

    friends = co_rated(trust)
    strangers = co_rated(trust.assign(dst=np.random.default_rng(0).permutation(trust.dst)))
    assert len(friends) > 1.5 * len(strangers)
    assert friends.rating_x.corr(friends.rating_y) > strangers.rating_x.corr(strangers.rating_y) + 0.25


def test_people_rate_what_they_like(sample):
    unbiased, _ = draw(users=15_000, items=8_000, ratings=300_000, edges=0, selection=0.0)
    assert sample[0].rating.mean() > unbiased.rating.mean() + 0.1


def test_more_rows_than_can_be_distinct_are_refused():
    with pytest.raises(InputError, match="possible pairs"):
        WorldSettings(users=10, items=10, ratings=90, edges=0)


def test_spark_gives_the_same_rows_for_any_partitioning(spark):
    sizes = {"users": 9_000, "items": 3_000, "ratings": 210_000, "edges": 5_000, "seed": 3}
    ratings, trust = draw(**sizes)
    for partitions in (1, 2):
        frames = generate(spark, **sizes, partitions=partitions)
        assert frames[0].schema.simpleString() == "struct<user:bigint,item:bigint,rating:float,time:bigint>"
        total = frames[0].selectExpr("sum((user + 1) * (item + time % 7) * int(rating))").first()[0]
        assert (
            total
            == ((ratings.user + 1) * (ratings.item + ratings.time % 7) * ratings.rating.astype(int)).sum()
        )
        assert np.array_equal(frames[1].collect(), trust.to_numpy())
    assert not trust.equals(draw(**sizes | {"seed": 4})[1])
