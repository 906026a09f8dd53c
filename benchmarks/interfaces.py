"""Whole processes: every command through `socialrec` and spark-submit, and the pipeline beside ALS's.

python -m benchmarks.interfaces [commands] [pipeline] [--sets filmtrust 10m] [--features train] [--without compare]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.data import location
from benchmarks.features import PAPERS, Case, Feature, add_choices, chosen
from benchmarks.timing import heading, row, seconds
from socialrec_spark.graph.jar import package_coordinate

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent


def process_seconds(*command: str | Path, repeats: int = 1) -> float:
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True, env=environment), repeats)


def compiled_kernels() -> set[tuple[Path, int]]:
    """numba's files of machine code, with the times that they were written."""
    return {(file, file.stat().st_mtime_ns) for file in (ROOT / "socialrec_spark").rglob("*.nbc")}


def time_commands(data: str, features: dict[str, Feature]) -> None:
    with tempfile.TemporaryDirectory() as direct, tempfile.TemporaryDirectory() as submitted:
        for folder in (direct, submitted):
            Path(folder, "forget.csv").write_text("user\n1\n")
        for name, feature in features.items():
            if feature.command is None:
                continue
            first = process_seconds(BIN / "socialrec", *Case(data, direct).arguments(feature.command))
            compiled = compiled_kernels()
            job, *flags = Case(data, submitted).arguments(feature.command)
            options = ["--properties-file", ROOT / "conf/local.properties"]
            options += ["--packages", package_coordinate()] if feature.needs_jar else []
            second = process_seconds(BIN / "spark-submit", *options, ROOT / f"jobs/{job}.py", *flags)
            row(data, name, first, second, len(compiled_kernels() - compiled))


def time_pipeline(data: str) -> None:
    script = [sys.executable, ROOT / "benchmarks/pipeline.py"]
    tables = location(data, "ratings"), location(data, "trust")
    with tempfile.TemporaryDirectory() as out:
        ours, native, java = (
            process_seconds(*script, algorithm, *tables, f"{out}/{algorithm}")
            for algorithm in ("spmf-plus", "als-native", "als-java")
        )
    row(data, ours, native, native / ours, java, java / ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["commands", "pipeline"])
    add_choices(parser)
    arguments = parser.parse_args()
    tables = [data for data in arguments.sets if data != PAPERS]
    # In a process of its own, so that no idle JVM holds memory meanwhile.
    subprocess.run([sys.executable, "-m", "benchmarks.data", *tables], check=True)
    print(f"socialrec --help: {process_seconds(BIN / 'socialrec', '--help', repeats=3):.2f} s")
    if "commands" in arguments.parts:
        heading("data", "feature", "socialrec, s", "spark-submit, s", "kernels compiled by that second run")
        for data in arguments.sets:
            time_commands(data, chosen(arguments, data))
    if "pipeline" in arguments.parts:
        heading(
            "files to top-10", "SPMFPlus, s", "ALS, s", "times faster", "with Java BLAS, s", "times faster"
        )
        for data in tables:
            time_pipeline(data)


if __name__ == "__main__":
    main()
