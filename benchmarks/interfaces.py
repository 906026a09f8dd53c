"""Whole processes: every command through `socialrec` and spark-submit, and the pipeline beside ALS's.

python -m benchmarks.interfaces [commands] [pipeline] [--sets filmtrust epinions 10m]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.data import paths
from benchmarks.timing import heading, row, seconds
from socialrec_spark import local_session

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
COMMANDS = {
    "train spmf": "train --algorithm spmf --ratings {ratings} --trust {trust} --model {out}/spmf",
    "train merp": "train --algorithm merp --set embedding=spectral --ratings {ratings} --trust {trust} "
    "--model {out}/merp",
    "train": "train --ratings {ratings} --trust {trust} --model {out}/plus",
    "score": "score --model {out}/plus --pairs {ratings} --out {out}/scores",
    "recommend": "recommend --model {out}/plus --out {out}/top",
    "evaluate": "evaluate --model {out}/plus --test {ratings} --no-full-list",
    "update": "update --model {out}/plus --forget {out}/forget.csv",
    "embed spectral": "embed --method spectral --trust {trust} --out {out}/vectors",
    "analyze": "analyze --ratings {ratings} --trust {trust} --out {out}/analysis",
    "compare": "compare --algorithms spmf --folds 2 --ratings {ratings} --trust {trust} --out {out}/comparison",
    "tune": "tune --algorithm bias --folds 2 --ratings {ratings} --out {out}/tuning",
    "versions": "versions --model {out}/plus --prune 1",
}


def process_seconds(*command: str | Path, repeats: int = 1) -> float:
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True, env=environment), repeats)


def compiled_kernels() -> set[tuple[Path, int]]:
    """numba's files of machine code, with the times that they were written."""
    return {(file, file.stat().st_mtime_ns) for file in (ROOT / "socialrec_spark").rglob("*.nbc")}


def time_commands(name: str, ratings: str, trust: str, commands: list[str]) -> None:
    with tempfile.TemporaryDirectory() as direct, tempfile.TemporaryDirectory() as submitted:
        for folder in (direct, submitted):
            Path(folder, "forget.csv").write_text("user\n1\n")
        for label in commands:
            ours, theirs = (
                COMMANDS[label].format(ratings=ratings, trust=trust, out=out).split()
                for out in (direct, submitted)
            )
            submit = [
                BIN / "spark-submit",
                "--properties-file",
                ROOT / "conf/local.properties",
                ROOT / f"jobs/{theirs[0]}.py",
            ]
            first, compiled = process_seconds(BIN / "socialrec", *ours), compiled_kernels()
            second = process_seconds(*submit, *theirs[1:])
            row(name, label, first, second, len(compiled_kernels() - compiled))


def time_pipeline(name: str, ratings: str, trust: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        ours, theirs = (
            process_seconds(
                sys.executable,
                ROOT / "benchmarks/pipeline.py",
                algorithm,
                ratings,
                trust,
                f"{out}/{algorithm}",
            )
            for algorithm in ("spmf-plus", "als")
        )
    row(name, ours, theirs, theirs / ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["commands", "pipeline"])
    parser.add_argument("--sets", nargs="+", default=["filmtrust", "epinions", "10m"])
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    arguments = parser.parse_args()
    with local_session(graphframes=False) as spark:
        files = {name: paths(spark, name) for name in arguments.sets}
    print(f"socialrec --help: {process_seconds(BIN / 'socialrec', '--help', repeats=3):.2f} s")
    if "commands" in arguments.parts:
        heading("data", "command", "socialrec, s", "spark-submit, s", "kernels compiled by that second run")
        for name in files:
            time_commands(name, *files[name], arguments.commands)
    if "pipeline" in arguments.parts:
        heading("files to top-10", "SPMFPlus, s", "ALS, s", "times faster")
        for name in files:
            time_pipeline(name, *files[name])


if __name__ == "__main__":
    main()
