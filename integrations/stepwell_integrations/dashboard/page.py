"""The dashboard as one HTML page, with its script and styles inside."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import stepwell

_BUNDLE = Path(__file__).with_name("bundle")
_ICON = (
    "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E"
    "%3Cpath fill='%230d9488' d='M2 3h5v6h5v6h5v-6h5v12H2z'/%3E%3C/svg%3E"
)


def is_built() -> bool:
    return (_BUNDLE / "app.js").is_file()


def page(source: Literal["live", "static", "embedded"], files: Mapping[str, bytes] = {}) -> bytes:
    """`files` are those of a static export, for a page that carries them itself."""
    if not is_built():
        raise stepwell.NotFoundError(
            "This Stepwell was installed without the dashboard. "
            "Install it again without STEPWELL_NO_DASHBOARD."
        )
    # After `<!--`, an HTML parser can overlook the end of a script.
    script = (_BUNDLE / "app.js").read_text("utf-8").replace("<!--", r"\x3C!--")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # An embedded frame inherits this policy, and a logged page has inline scripts of its own.
    scripts = "'unsafe-inline' 'unsafe-eval'" if source == "embedded" else f"'sha256-{digest}'"
    own = "blob:" if source == "embedded" else "'self'"
    # The page names only its own files, but a host such as the Hub redirects large ones elsewhere.
    data = "*" if source == "static" else own
    policy = (
        f"default-src 'none'; script-src {scripts}; style-src 'unsafe-inline'; font-src data:; "
        f"img-src {data} data:; media-src {data} data:; frame-src {own}; connect-src {data}; "
        "base-uri 'none'; form-action 'none'"
    )
    carried = {name: base64.b64encode(content).decode() for name, content in files.items()}
    carried_text = json.dumps(carried).replace("<", r"\u003c")
    return f"""<!doctype html>
<html lang="en" data-source="{source}">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="same-origin">
<title>Stepwell</title>
<link rel="icon" href="{_ICON}">
<style>{(_BUNDLE / "app.css").read_text("utf-8")}</style>
<body>
<noscript>The Stepwell dashboard needs JavaScript.</noscript>
<script type="application/json" id="files">{carried_text}</script>
<script>{script}</script>
""".encode()
