"""Says how to install a framework whose adapter was imported without it."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(package: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        message = f"This adapter needs {package}. Run `pip install {package.replace('_', '-')}`."
        raise ModuleNotFoundError(message, name=package) from None
