"""Turns whatever goes wrong in reading a lake into an error that a user can act on."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

import stepwell
from stepwell_integrations.lake.store import Store


@contextmanager
def explained(store: Store) -> Iterator[None]:
    """Anyone who can write to a lake can put anything there."""
    try:
        with store.explained("read"):
            yield
    except stepwell.StepwellError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, sqlite3.Error) as error:
        raise stepwell.StoreError(
            f"Cannot read {store.shown}: a file of its runs or artifacts is damaged, or is not "
            f"Stepwell's. {stepwell.describe_error(error)}"
        ) from error
