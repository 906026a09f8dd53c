"""Public data sets, downloaded once. They are for research, and their terms are their publishers'."""

import os
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pooch

from socialrec_spark.errors import InputError, SocialRecError

HOST = "https://raw.githubusercontent.com"
TEST_SHARE = 0.2


@dataclass(frozen=True)
class Download:
    path: str
    sha256: str
    member: str | None = None  # of a zip file


@dataclass(frozen=True)
class Publication:
    credit: str
    commit: str  # owner/repository/commit
    ratings: Download
    trust: Download
    test: Download | None = None  # if the publisher split the ratings


_EPINIONS = ("datasets/epinions.zip", "bfb59dc9875db1b32ce1d549a7f73913721a1c39094e3e9a1af893b7f6d0ee09")
_DOUBAN = ("douban.zip", "26e6e5a6c72027b720c4c5dcdb4e615e2f2279248fcfe84f8d908393c7f094ec")
PUBLICATIONS = {
    "ciao": Publication(
        "Ciao: Tang, Gao and Liu (WSDM 2012), in the split of the SPMF-MNAR authors",
        "jiawei-chen/spmf-mnar/37fd8cc75610a1b367cf0ca34097d29acfb75820",
        Download(
            "spmfmnar/exampledata/train.txt",
            "523054e8f2c56b73368d552a23cb50be98888cd3d17f516ebdff3a2736caf688",
        ),
        Download(
            "spmfmnar/exampledata/trustnetwork.txt",
            "eabfb6afef771991957616e7ec4e894ac7f18a9c46c6b3b4454c26393149e2c5",
        ),
        Download(
            "spmfmnar/exampledata/test.txt",
            "cef68a7bf5a37fa8a048e0b9c1fd04a1ffb5443fb1bfa6dcd3f0ade751cfb3ad",
        ),
    ),
    "epinions": Publication(
        "Epinions: Massa and Avesani (trustlet.org)",
        "sajmon170/trust-based-recommendation-systems/62681f003838e9e17c5f685e829b048e40ff4e8e",
        Download(*_EPINIONS, "epinions/ratings_data.txt"),
        Download(*_EPINIONS, "epinions/trust_data.txt"),
    ),
    "yelp": Publication(
        "Yelp: data from Yelp, as prepared by Shi, Hu, Zhao and Yu",
        "librahu/HIN-Datasets-for-Recommendation-and-Network-Embedding/cc05c484b628b08237f0a876fcebf99d736ccbea",
        Download(
            "Yelp/user_business.dat", "d57853e95c3f49f0060f31ee9365ab3fffe1010999c76863c3cd9628b91e994d"
        ),
        Download("Yelp/user_user.dat", "d360f88f66b7ba9a1fd460b8c414dba1bec6489773283083a614a77925bcaaed"),
    ),
    "douban": Publication(
        "Douban: data from Douban, in the cut of 2,848 users that comes with QRec",
        "ahpudm/AHIRM/24b3b3775dbf4c29da273124b4262192599c7c6e",
        Download(*_DOUBAN, "douban/ratings.txt"),
        Download(*_DOUBAN, "douban/trusts.txt"),
    ),
    "filmtrust": Publication(
        "FilmTrust: Guo, Zhang and Yorke-Smith, as it comes with LibRec",
        "guoguibing/librec/296082c072ce7d973ebfccde793e59062d8a3add",
        Download(
            "data/test/datamodeltest/ratings.txt",
            "75a95a82e1a532df8719b7f48667cfba8f6471513657ed4b6c405f85352a1930",
        ),
        Download(
            "data/filmtrust/trust/trust.txt",
            "8e2013750bb0fe3f4fd9810185420423a744f8b20f7888b73e10cab3b3479fde",
        ),
    ),
}
NAMES = tuple(PUBLICATIONS)


@dataclass(frozen=True)
class PublicSet:
    """Paths for `read_table`. Rows are `user item rating` and `truster trustee 1`."""

    name: str
    folder: Path
    credit: str

    @property
    def train(self) -> str:
        return str(self.folder / "train.txt")

    @property
    def test(self) -> str:
        return str(self.folder / "test.txt")

    @property
    def trust(self) -> str:
        return str(self.folder / "trust.txt")

    @property
    def all_ratings(self) -> str:
        """A glob for train and test together, for cross-validation."""
        return str(self.folder / "{train,test}.txt")

    def missing(self) -> list[str]:
        return [path for path in (self.train, self.test, self.trust) if not Path(path).is_file()]


def fetch(name: str, data_dir: Path | None = None) -> PublicSet:
    """The set in `data_dir`/NAME if that is given; else in the user's cache, downloaded if need be."""
    if name not in PUBLICATIONS:
        raise InputError(f"the data set must be one of {', '.join(NAMES)}, not {name!r}")
    root = Path(data_dir or os.environ.get("SOCIALREC_CACHE") or pooch.os_cache("socialrec"))
    public = PublicSet(name, root.absolute() / name, PUBLICATIONS[name].credit)
    if missing := public.missing():
        if data_dir is not None:
            raise InputError(
                f"{missing[0]} does not exist; --data-dir needs {name}/train.txt, test.txt and trust.txt"
            )
        _lay_out(PUBLICATIONS[name], public)
    return public


def _lay_out(publication: Publication, public: PublicSet) -> None:
    def get(download: Download) -> bytes:
        return _download(
            f"{HOST}/{publication.commit}/{download.path}", download, public.folder / "downloads"
        )

    ratings = get(publication.ratings)
    train, test = (ratings, get(publication.test)) if publication.test else _split(ratings)
    for path, content in {
        public.train: train,
        public.test: test,
        public.trust: get(publication.trust),
    }.items():
        draft = public.folder / f".{uuid.uuid4().hex}"
        draft.write_bytes(content)
        draft.replace(path)  # so that a file that exists is whole


def _download(url: str, download: Download, folder: Path) -> bytes:
    try:
        file = pooch.retrieve(url, f"sha256:{download.sha256}", Path(download.path).name, folder)
    except (OSError, ValueError) as error:
        raise SocialRecError(f"cannot download {url}: {error}. --data-dir reads a local copy") from error
    if download.member is None:
        return Path(file).read_bytes()
    with zipfile.ZipFile(file) as archive:
        return archive.read(download.member)


def _split(ratings: bytes) -> tuple[bytes, bytes]:
    """Train and test rows in the file's order, with the last of a repeated pair."""
    rows: dict[tuple[bytes, bytes], bytes] = {}
    for user, item, rating, *_ in filter(None, map(bytes.split, ratings.splitlines())):
        rows.pop((user, item), None)
        rows[user, item] = b"%s %s %s\n" % (user, item, rating)
    lines = np.array([*rows.values()])
    is_test = np.random.default_rng(0).random(len(lines)) >= 1 - TEST_SHARE
    return b"".join(lines[~is_test]), b"".join(lines[is_test])
