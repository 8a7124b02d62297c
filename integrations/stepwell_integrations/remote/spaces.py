"""Finds a Space's server. This is the only place where the client touches the Hub's token."""

from stepwell import describe_error
from stepwell_integrations.remote import hub_client
from stepwell_integrations.remote.errors import BarredError, UnavailableError

if _HAS_CLIENT := hub_client.is_installed():
    from huggingface_hub import HfApi, get_token
    from huggingface_hub.errors import RepositoryNotFoundError


def url_of(space_id: str, timeout: float) -> str:
    """The Hub is asked, since a host guessed from the id could be another user's Space."""
    if not _HAS_CLIENT:
        raise BarredError(hub_client.MISSING)
    deploy = f"Deploy it with `stepwell sync --space-id {space_id} --sdk docker`"
    try:
        space = HfApi().space_info(space_id, timeout=timeout)
    except RepositoryNotFoundError:
        raise BarredError(f"There is no Space {space_id}. {deploy}, or log in.") from None
    except Exception as error:
        if not (isinstance(error, OSError) or hub_client.is_network_error(error)):
            raise
        cause = describe_error(error).partition("\n")[0]
        raise UnavailableError(f"Cannot ask the Hub about {space_id} ({cause}).") from None
    if space.sdk == "static":
        raise BarredError(f"The Space {space_id} is static, so it has no server. {deploy}.")
    if not space.host:
        raise UnavailableError(f"The Space {space_id} has no address yet.")
    return str(space.host)


def hub_headers() -> dict[str, str]:
    token = _HAS_CLIENT and get_token()
    return {"authorization": f"Bearer {token}"} if token else {}
