"""The encoding of a text file, by its names in Python and in Java."""

import codecs
import math
from typing import Any

import charset_normalizer
from pyspark.sql import SparkSession

from socialrec_spark.data.reading.sources import SAMPLE_BYTES, Files
from socialrec_spark.errors import InputError

_JAVA_NAMES = {
    "cp932": "windows-31j",
    "cp949": "x-windows-949",
    "cp950": "x-windows-950",
    "mac-roman": "x-MacRoman",
    "mac-cyrillic": "x-MacCyrillic",
    "mac-latin2": "x-MacCentralEurope",
    "utf-16-le": "UTF-16LE",
    "utf-16-be": "UTF-16BE",
    "utf-32-le": "UTF-32LE",
    "utf-32-be": "UTF-32BE",
}


def decode_start(files: Files, encoding: str | None, notes: list[str]) -> tuple[str, str]:
    """The whole lines of the first file's start, and the encoding's name in Python."""
    start = files.start
    if len(start) == SAMPLE_BYTES:
        end = max(start.rfind(b"\n"), start.rfind(b"\r"), 0)
        start = start[: end + end % 2] or start  # an even length keeps UTF-16 whole
    name = encoding or ("utf-8" if files.is_output else None)
    if name is None:
        # Ids look like noise in any encoding, so none is ruled out for that, and UTF-8 ranks first.
        matches = charset_normalizer.from_bytes(start, threshold=math.inf, preemptive_behaviour=False)
        guess = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
        if guess is None:
            raise InputError(f"{files.source} is not text in a known encoding; name one with --encoding")
        name = "utf-8" if {"ascii", "utf_8"} & {*guess.could_be_from_charset} else guess.encoding
        if not name.startswith("utf"):
            notes.append(f"{files.source}: read as {name}; if that is wrong, name another with --encoding")
    try:
        name = codecs.lookup(name).name.removesuffix("-sig")
        # Spark reports the bytes that do not decode, wherever in the file they are.
        return start.decode(name, errors="replace").removeprefix("\ufeff"), name
    except LookupError:
        raise InputError(f"--encoding {name} is not a known encoding") from None


def java_encoding(spark: SparkSession, name: str) -> str:
    jvm: Any = spark._jvm
    charsets, wanted = jvm.java.nio.charset.Charset, _JAVA_NAMES.get(name, name)
    if not charsets.isSupported(wanted):
        raise InputError(f"Java cannot read the encoding {name}; name another with --encoding")
    if not name.startswith("utf"):
        spark.conf.set("spark.sql.legacy.javaCharsets", "true")  # else Spark 4 knows only six
    return charsets.forName(wanted).name()
