"""Provides `stepwell.redirect` and `init(sync_tensorboard=True)`."""

import os
from collections.abc import Callable
from functools import partial

import stepwell
from stepwell_integrations.redirects import NAMES, environment


@stepwell.hookimpl
def stepwell_redirects() -> dict[str, Callable[..., None]]:
    return {name: partial(_redirect, name) for name in NAMES}


@stepwell.hookimpl
def stepwell_init_options() -> list[str]:
    return ["sync_tensorboard"]


def _redirect(name: str, run: stepwell.Run | None = None) -> None:
    from stepwell_integrations.redirects import imports

    if run is None:
        imports.install(name)
        os.environ.update(environment([name]))
    else:
        from stepwell_integrations.redirects import tensorboard

        tensorboard.sync_to(run)
        imports.watch_writers()
