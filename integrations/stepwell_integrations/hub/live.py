"""A team server in a Docker Space, with its data in a bucket."""

import time

import huggingface_hub

import stepwell
from stepwell_integrations.exporters.static import CONTENTS
from stepwell_integrations.hub import cards, wheel
from stepwell_integrations.hub.repository import Repository, checked_id
from stepwell_integrations.protocol import tokens

_PORT = 7860
_MOUNT = "/data"
_BUILD_SECONDS = 15 * 60
_DOCKERFILE = f"""\
FROM python:3.12-slim
COPY wheels /wheels
RUN pip install --no-cache-dir /wheels/*.whl && useradd --create-home --uid 1000 stepwell
USER stepwell
ENV STEPWELL_DIR={_MOUNT}/stepwell HOST=0.0.0.0 PORT={_PORT}
CMD exec stepwell show --host "$HOST" --port "$PORT" --no-browser --require-tokens
"""


def deploy(space: Repository, bucket_id: str | None, public: bool, force: bool) -> None:
    """The files go last, so the server never starts without its storage or its tokens."""
    if not hasattr(space.api, "wait_for_space"):  # the newest of the calls below
        raise stepwell.UsageError(
            "This huggingface-hub is too old to deploy a live Space. Run the command in another "
            "environment, since upgrading it here may break Transformers."
        )
    bucket_id = bucket_id and checked_id(bucket_id)
    space.create(public, "docker")
    _mount_bucket(space, bucket_id, public)
    if force or not space.is_ours:  # otherwise a teammate's sync would lock everyone else out
        _set_tokens(space)
    name, content = wheel.of_this_installation()
    files = {CONTENTS: b"{}", "Dockerfile": _DOCKERFILE.encode(), f"wheels/{name}": content}
    space.publish(files, cards.live_space(space.id.partition("/")[2], _PORT), owned=("wheels/",))
    _wait_until_running(space)


def _mount_bucket(space: Repository, bucket_id: str | None, public: bool) -> None:
    volumes = space.api.get_space_runtime(space.id).volumes or []
    mounted = next((each.source for each in volumes if each.mount_path == _MOUNT), None)
    if mounted and bucket_id not in (None, mounted):
        raise stepwell.UsageError(
            f"{space.url} keeps its data in {mounted}. Leave out --bucket-id."
        )
    bucket_id = mounted or bucket_id or f"{space.id}-bucket"
    if not mounted:
        # Private even under a public Space, whose data is behind its tokens.
        space.api.create_bucket(bucket_id, private=True, exist_ok=True)
    if not (space.api.bucket_info(bucket_id).private or public):
        raise stepwell.UsageError(
            f"The bucket {bucket_id} is open to everyone. Add --public, or another --bucket-id."
        )
    if not mounted:
        volume = huggingface_hub.Volume(type="bucket", source=bucket_id, mount_path=_MOUNT)
        space.api.set_space_volumes(space.id, [*volumes, volume])


def _set_tokens(space: Repository) -> None:
    made = tokens.tokens_for(space.id)
    space.api.add_space_secret(space.id, "STEPWELL_WRITE_TOKEN", made.write)
    space.api.add_space_secret(space.id, "STEPWELL_READ_TOKEN", made.read)
    stepwell.notify(f"The Space's tokens, for writers and for viewers: {tokens.file_of(space.id)}")


def _wait_until_running(space: Repository) -> None:
    stepwell.notify("Waiting for the Space to run. A build takes some minutes.")
    for _ in range(10):  # the Hub may not have noticed the first files yet
        stage = space.api.wait_for_space(space.id, timeout=_BUILD_SECONDS, poll_interval=3).stage
        if stage != "NO_APP_FILE":
            break
        time.sleep(3)
    if stage not in ("RUNNING", "SLEEPING"):
        raise stepwell.StepwellError(f"The Space is in the stage {stage}. See {space.url}")
