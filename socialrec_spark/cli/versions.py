import click

from socialrec_spark.cli import options


@click.command("versions")
@click.option(
    "--model", "--out", "folder", metavar="DIR", required=True, help="A model, or a --versioned output."
)
@click.option(
    "--pin", metavar="NAME", help="Make this version live, and keep it so while newer ones are added."
)
@click.option("--unpin", is_flag=True, help="Make the newest version live again.")
@click.option(
    "--prune", type=click.IntRange(min=0), metavar="KEEP", help="Delete all but the live and the newest KEEP."
)
@options.verbose
def command(folder: str, pin: str | None, unpin: bool, prune: int | None, verbose: bool) -> None:
    """List, pin and prune versions."""
    from socialrec_spark.cli.job import Job, say
    from socialrec_spark.engine.filesystem import Location
    from socialrec_spark.engine.versions import Versions

    if pin and unpin:
        raise click.UsageError("give --pin or --unpin, not both")
    versions = Versions(Location(Job(verbose=verbose).spark, folder))
    versions.resolve()
    if pin:
        versions.pin(pin)
    if unpin:
        versions.unpin()
    if prune is not None:
        say(f"Pruned {len(versions.prune(prune))} version(s)")
    for version in versions.list():
        status = "pinned" if version.pinned else "live" if version.live else ""
        click.echo(f"{version.name}  {version.time}  {status}".rstrip())
