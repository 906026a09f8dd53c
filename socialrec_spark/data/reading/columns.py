"""The kinds of table, and which column of a file plays which role."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from socialrec_spark.errors import InputError

SKIP = "-"


@dataclass(frozen=True)
class ReadOptions:
    columns: str | None = None  # roles of a headerless file's columns, such as "item,user,rating,-"
    names: dict[str, str] = field(default_factory=dict)  # role: header; "-" ignores an optional role
    encoding: str | None = None
    skip_bad_rows: bool = False


_USER = "user userid uid customerid customer reviewerid reviewer memberid member visitorid accountid username"
_ITEM = (
    "item itemid iid movieid productid businessid bookid isbn asin parentasin songid trackid artistid "
    "gameid animeid recipeid articleid sku movie product book song track artist"
)
_RATING = "rating ratings stars overall bookrating userrating starrating score rate"
_COUNT = "count counts plays playcount clicks views weight quantity"
_TIME = "time timestamp unixreviewtime unixtime ts datetime date createdat ratedat eventtime"
_SRC = "src source sourceid srcid from fromid fromnodeid fromuser truster trustor follower followerid"
_DST = "dst target targetid dstid to toid tonodeid touser trustee followee followeeid followed following"
_WEIGHT = "weight trust trustvalue sign strength value rating"


@dataclass(frozen=True)
class Kind:
    headers: dict[str, str]  # role: its usual headers, likeliest first. Headerless files have this order.
    required: int  # so many of the first roles
    columns_flag: str = "--columns"
    keeps_others: bool = False

    @property
    def required_roles(self) -> list[str]:
        return [*self.headers][: self.required]


KINDS = {
    "ratings": Kind({"user": _USER, "item": _ITEM, "rating": _RATING, "time": _TIME}, 3),
    "events": Kind({"user": _USER, "item": _ITEM, "rating": f"{_COUNT} rating", "time": _TIME}, 2),
    "trust": Kind(
        {
            "src": f"{_SRC} user1 userid1 node1 id1 user userid",
            "dst": f"{_DST} user2 userid2 node2 id2 friend friendid dest destination",
            "weight": _WEIGHT,
        },
        2,
        columns_flag="--trust-columns",
    ),
    "pairs": Kind({"user": _USER, "item": _ITEM}, 2, keeps_others=True),
    "users": Kind({"user": f"{_USER} id"}, 1),
    "items": Kind({"item": f"{_ITEM} id"}, 1),
    "embeddings": Kind({"user": f"{_USER} id node nodeid", "vector": "vector embedding features"}, 1),
}
ID_ROLES = ("user", "item", "src", "dst")


def _plain(header: str) -> str:
    """`User-ID`, `user id` and RecBole's `user_id:token` are all `userid`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", header.strip().lower())


def find_roles(headers: Sequence[str], kind: Kind, options: ReadOptions) -> dict[str, list[int]]:
    """For each role that the headers name, the columns that could play it, likeliest first."""
    plain = [_plain(header) for header in headers]
    named = {
        role: [at for at, header in enumerate(headers) if header.strip().lower() == name.strip().lower()]
        for role, name in options.names.items()
        if role in kind.headers
    }
    taken = {at for columns in named.values() for at in columns}
    usual = {
        role: [at for name in names.split() for at, it in enumerate(plain) if it == name and at not in taken]
        for role, names in kind.headers.items()
    }
    return {role: columns for role, columns in (usual | named).items() if columns}


def roles_from_header(
    source: str, headers: Sequence[str], kind: Kind, options: ReadOptions, notes: list[str]
) -> dict[str, int]:
    found = find_roles(headers, kind, options)
    for role in kind.headers:
        name = options.names.get(role, SKIP)
        if role not in found and (role in kind.required_roles or name != SKIP):
            wanted = f"{role} column" if name == SKIP else f"column {name!r}"
            raise InputError(
                f"{source} has no {wanted}; its columns are {', '.join(map(repr, headers))}. "
                f"Name the right one with --{role}-col"
            )
    for role, (first, *others) in found.items():
        if any(headers[other] == headers[first] for other in others):
            raise InputError(f"{source} has two columns named {headers[first]!r}")
        if others and headers[first] != role:
            notes.append(
                f"{source}: {role} is column {headers[first]!r}, not {headers[others[0]]!r}; "
                f"--{role}-col chooses another"
            )
    return {role: columns[0] for role, columns in found.items()}


def given_columns(kind: Kind, options: ReadOptions) -> list[str] | None:
    """The names in `options.columns`, unless they describe another kind of table."""
    if options.columns is None:
        return None
    names = [name.strip().lower() for name in options.columns.split(",")]
    known = {SKIP, *KINDS["ratings"].headers, *KINDS["trust"].headers}
    for name in names:
        if name != SKIP and names.count(name) > 1:
            raise InputError(f"{kind.columns_flag} names {name!r} twice")
        if name not in known and not (name and kind.keeps_others):
            raise InputError(f"{kind.columns_flag} takes {', '.join(kind.headers)} and -, not {name!r}")
    missing = [role for role in kind.required_roles if role not in names]
    if 0 < len(missing) < kind.required:
        raise InputError(f"{kind.columns_flag} {options.columns} names no {missing[0]} column")
    return None if missing else names
