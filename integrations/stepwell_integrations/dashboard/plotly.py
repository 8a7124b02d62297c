"""Draws Plotly figures without the network.

A logged figure names Plotly's script on a CDN, as in Trackio, since a copy in each would add 5 MB.
Its frame asks the dashboard for the script instead, which has it from the installed package.
"""

import re
from importlib.util import find_spec
from pathlib import Path

EXPORTED_AS = "dashboard/plotly.js.txt"

_TAG = re.compile(r'<script[^<>]{0,200}\ssrc="https://cdn\.plot\.ly/plotly-[^<>]{0,300}></script>')
_PLACE = "<stepwell-plotly>"
# Another site may frame this file too, and must not get a script into the figure.
ASK_FOR_SCRIPT = f"""<script>
const [note, frame] = document.querySelectorAll("p, iframe");
if (parent === self) note.textContent = "This Plotly figure is drawn only inside the dashboard.";
else parent.postMessage("plotly", "*");
onmessage = ({{ source, origin, data }}) => {{
  if (source !== parent || (origin !== location.origin && location.protocol !== "blob:")) return;
  const tag = `<script>${{data.script}}<\\/script>`;
  if (data.problem) note.textContent = data.problem;
  else frame.srcdoc = frame.dataset.page.replace("{_PLACE}", () => tag);
}};
</script>"""


def without_script(markup: str) -> tuple[str, bool]:
    """The markup with a mark where it first loads Plotly, and whether it does."""
    marked, count = _TAG.subn(_PLACE, markup, count=1)
    return (_TAG.sub("", marked), True) if count else (markup, False)


def is_needed_by(view: bytes) -> bool:
    return view.endswith(ASK_FOR_SCRIPT.encode())


def installed_script() -> Path | None:
    package = find_spec("plotly")
    file = package and package.origin and Path(package.origin).parent / "package_data/plotly.min.js"
    return file if file and file.is_file() else None
