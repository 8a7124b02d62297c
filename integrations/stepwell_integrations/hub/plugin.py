"""Registers the Hub's sync targets and importer. Each loads huggingface_hub only when used."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import stepwell

SOURCES = ("hf://", "https://huggingface.co/")


@stepwell.hookimpl
def stepwell_sync_targets() -> list[stepwell.SyncTarget]:
    from click import Choice, Option

    shared = [
        Option(["--private/--public"], help="Who can see it on the Hub. [default: private]"),
        Option(["--force"], is_flag=True, help="Replace what someone else put in the repository."),
        Option(
            ["--include"], multiple=True, metavar="NAMES", help="Also console,code,files,launch."
        ),
    ]
    space = [
        Option(["--space-id"], metavar="USER/NAME", help="Publish the dashboard as this Space."),
        Option(
            ["--sdk"],
            type=Choice(["static", "docker"]),
            help="A snapshot, or a live server. [default: the Space's own, else static]",
        ),
        Option(["--bucket-id"], metavar="USER/NAME", help="A live server's storage."),
    ]
    dataset = Option(["--dataset-id"], metavar="USER/NAME", help="Publish as this dataset.")
    return [
        stepwell.SyncTarget(_on_use("publishing", "to_space"), [*space, *shared]),
        stepwell.SyncTarget(_on_use("publishing", "to_dataset"), [dataset, *shared]),
    ]


@stepwell.hookimpl
def stepwell_importers() -> Mapping[str, stepwell.Importer]:
    importer = stepwell.Importer(
        "hf://datasets/USER/NAME or hf://spaces/USER/NAME",
        lambda source: source.startswith(SOURCES),
        _on_use("pulling", "pull"),
        {"source_project": "Which project, of a folder that holds several."},
    )
    return {"hub": importer}


def _on_use(module: str, function: str) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        from stepwell_integrations.remote import hub_client

        if not hub_client.is_installed():
            raise stepwell.UsageError(hub_client.MISSING)
        with import_module(f"{__package__}.faults").explained():
            target = getattr(import_module(f"{__package__}.{module}"), function)
            return target(*arguments, **options)

    return call
