from typing import Any

import click

from socialrec_spark.cli import options


@click.command("embed")
@options.path("--trust", "The social graph.")
@options.public_set
@click.option(
    "--method",
    metavar="NAME",
    default="deepwalk",
    help="deepwalk, node2vec, node2vec-bfs, node2vec-dfs, line or spectral.",
)
@options.output_table
@options.overrides
@options.reading
def command(
    trust: str | None,
    dataset: str | None,
    data_dir: str | None,
    method: str,
    out: str,
    format_: str,
    versioned: bool,
    overrides: tuple[str, ...],
    **reading: Any,
) -> None:
    """Give each user of a graph a vector: user, vector."""
    from socialrec_spark.cli.job import Job, public_set
    from socialrec_spark.cli.params import parse_overrides
    from socialrec_spark.engine.outputs import check_output
    from socialrec_spark.graph.settings import WALK_METHODS
    from socialrec_spark.ml.embedding import GraphEmbedding

    stage = GraphEmbedding(embedding=method)
    stage.setParams(**parse_overrides(overrides, stage))
    public = public_set(dataset, data_dir, trust=trust)
    job = Job(graphframes=stage.getEmbedding() in WALK_METHODS, **reading)
    check_output(job.spark, out, versioned)
    edges = job.read(public.trust if public else str(trust), "trust").frame
    job.write(stage.transform(edges), out, format_, versioned, params=stage.values())
