"""What differs between installations of the Hub's client, which is an extra."""

from importlib.util import find_spec

MISSING = (
    "Hugging Face's client is not installed. Run `pip install huggingface-hub`, "
    "or add '<1' to that name if you must keep an older click."
)


def is_installed() -> bool:
    return find_spec("huggingface_hub") is not None


def is_network_error(error: Exception) -> bool:
    """Tell an error of the client's HTTP library, which has changed with each major version."""
    return type(error).__module__.partition(".")[0] in ("requests", "httpx", "httpx2")
