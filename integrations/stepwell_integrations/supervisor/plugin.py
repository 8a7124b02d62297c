"""Registers `stepwell run`, and inside a job tells it of each run."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import stepwell

if TYPE_CHECKING:
    import click

ADDRESS = "STEPWELL_SUPERVISOR"  # the path of its socket


@stepwell.hookimpl
def stepwell_commands() -> list[click.Command]:
    import click

    @click.command("run", context_settings={"allow_interspersed_args": False})
    @click.option("--dir", "folder", metavar="FOLDER", help="The data folder.")
    @click.option("--redirect", metavar="NAMES", help="Any of wandb,trackio,tensorboard.")
    @click.option(
        "--stall",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="Alert after this long without a row. [default: by the run's own rhythm]",
    )
    @click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
    def run_command(
        folder: str | None, redirect: str | None, stall: float | None, command: tuple[str, ...]
    ) -> None:
        """Run a job, keep all its output, and tell why it died."""
        if os.name != "posix":
            raise stepwell.UsageError("`stepwell run` needs Linux or macOS.")
        from stepwell_integrations.supervisor.job import run_job

        if folder:  # absolute, since the job may change its working folder
            os.environ["STEPWELL_DIR"] = os.path.abspath(os.path.expanduser(folder))
        run_job(command, _redirecting(redirect), stall)

    return [run_command]


def _redirecting(names: str | None) -> dict[str, str]:
    if names is None:
        return {}
    from stepwell_integrations.redirects import environment

    return environment(names.replace(",", " ").split())


@stepwell.hookimpl
def stepwell_run_opening(run: stepwell.Run) -> None:
    if address := os.environ.get(ADDRESS):
        from stepwell_integrations.supervisor import client

        client.announce_start(address, run)


@stepwell.hookimpl
def stepwell_run_ending(run: stepwell.Run) -> None:
    if ADDRESS in os.environ:
        from stepwell_integrations.supervisor import client

        client.announce_end(run)
