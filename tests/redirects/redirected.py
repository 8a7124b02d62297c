"""Runs a program that knows nothing of Stepwell, with some libraries redirected."""

import os

from stepwell_integrations.redirects import environment
from tests.programs import python


def redirected(source, *libraries, status=0, **variables):
    env = {**os.environ, **environment(libraries or ["wandb"]), **variables}
    if guard := os.environ.get("WANDB_BASE_URL"):  # a test's own listener, which must hear nothing
        env["WANDB_BASE_URL"] = guard
    return python(source, env=env, status=status)
