"""The installed Stepwell as a wheel, so that a Space runs this very code without any index."""

import base64
import hashlib
import io
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import stepwell
import stepwell_integrations

_LEFT_OUT = {"__pycache__", "web"}  # a checkout has the dashboard's sources beside its bundle
_WHEEL = "Wheel-Version: 1.0\nGenerator: stepwell\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def of_this_installation() -> tuple[str, bytes]:
    """Its file name, and its bytes, which stay the same while the code does."""
    installed = distribution("stepwell")
    name = f"stepwell-{installed.version}"
    files = {**_files_of(stepwell.__file__), **_files_of(stepwell_integrations.__file__)}
    for each in ("METADATA", "entry_points.txt"):
        files[f"{name}.dist-info/{each}"] = (installed.read_text(each) or "").encode()
    files[f"{name}.dist-info/WHEEL"] = _WHEEL.encode()
    record = f"{name}.dist-info/RECORD"
    lines = [f"{path},sha256={_digest(data)},{len(data)}" for path, data in files.items()]
    files[record] = "\n".join([*lines, f"{record},,\n"]).encode()
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        for path, data in files.items():
            archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return f"{name}-py3-none-any.whl", output.getvalue()


def _files_of(init_file: str) -> dict[str, bytes]:
    package = Path(init_file).parent
    depth = len(package.parts)
    paths = (p for p in sorted(package.rglob("*")) if _LEFT_OUT.isdisjoint(p.parts[depth:]))
    return {p.relative_to(package.parent).as_posix(): p.read_bytes() for p in paths if p.is_file()}


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
