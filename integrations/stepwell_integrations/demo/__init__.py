"""`stepwell demo`: a small, real training sweep that needs only numpy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import stepwell

if TYPE_CHECKING:
    import click

_SETTINGS = ("lr", "width", "precision")
_RESULTS = ("val/loss", "val/accuracy")
_NEXT = """
Try next:
  stepwell top {project} --metric val/accuracy --tag sweep --group-by group
  stepwell importance {project} --metric val/accuracy --tag sweep
  stepwell get run {project} --run {best}
  stepwell query project {project} --sql "SELECT run_name, max(step) FROM metrics GROUP BY 1"
  python -c "import pyarrow.parquet as pq, sys; print(pq.read_table(sys.argv[1]))" {file}

See the curves, completions, pictures and artifacts in the dashboard:
  stepwell show {project}"""


@stepwell.hookimpl
def stepwell_commands() -> list[click.Command]:
    import click

    @click.command()
    @click.option("--dir", "folder", metavar="FOLDER", help="The data folder.")
    @click.option("--to", default="stepwell-demo", show_default=True, help="Where to export.")
    @click.option("--show", is_flag=True, help="Then open the dashboard.")
    def demo(folder: str | None, to: str, show: bool) -> None:
        """Train a few small networks, track them, and export the results."""
        from shlex import quote

        from stepwell_integrations.demo.sweep import PROJECT, run_sweep

        ranked = run_sweep(folder)
        click.echo()
        stepwell.print_table(["run", "status", *_SETTINGS, *_RESULTS], map(_table_row, ranked))
        first, *others = stepwell.Project(PROJECT, folder).export(to)
        click.echo(f"\nExported {first} and {len(others)} more tables beside it.")
        project = f"--project {PROJECT}" + (f" --dir {quote(folder)}" if folder else "")
        click.echo(_NEXT.format(project=project, best=ranked[0].name, file=quote(str(first))))
        if show:
            stepwell.show(PROJECT, dir=folder, block_thread=True)

    return [demo]


def _table_row(run: stepwell.RunView) -> list[Any]:
    results = [float(f"{run.summary[key]:.3g}") for key in _RESULTS]
    status = "diverged" if run.diverged else run.status
    return [run.name, status, *(run.config[name] for name in _SETTINGS), *results]
