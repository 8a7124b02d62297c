"""Draws Plotly figures without the network.

A logged figure names Plotly's script on a CDN, as in Trackio, since a copy in each would add 5 MB.
Its frame asks the dashboard for the script instead, which has it from the installed package.
"""

import json
import re
from importlib.util import find_spec
from pathlib import Path

EXPORTED_AS = "dashboard/plotly.js.txt"

_TAG = re.compile(r'<script[^<>]{0,200}\ssrc="https://cdn\.plot\.ly/plotly-[^<>]{0,300}></script>')
_PLACE = "<stepwell-plotly>"
_SCRIPT = re.compile(r'<script(?: type="text/javascript")?>([^<]*+)</script>')
_DATA = re.compile(r",\s*+(?=[\[{])")
# What `to_html` writes, without its spaces, and with 0 for each argument that is JSON.
_DRAWING = re.compile(
    r"window\.PlotlyConfig=\{MathJaxConfig:'local'\};|window\.PLOTLYENV=window\.PLOTLYENV\|\|\{\};"
    r'if\(document\.getElementById\("[\w-]+"\)\)\{Plotly\.newPlot\("[\w-]+",0,0,0\)'
    r"(\.then\(function\(\)\{Plotly\.(addFrames|animate)\('[\w-]+',(0|null)\);\}\))*\};"
)
# Another site may frame this file too, and must not get a script into the figure.
ASK_FOR_SCRIPT = f"""<script>
if (parent === self) note.textContent = "This Plotly figure is drawn only inside the dashboard.";
else parent.postMessage("plotly", "*");
onmessage = ({{ source, origin, data }}) => {{
  if (source !== parent || (origin !== location.origin && location.protocol !== "blob:")) return;
  if (data.problem) note.textContent = data.problem;
  else show(markup.replace("{_PLACE}", () => `<script>${{data.script}}<\\/script>`));
}};
</script>"""


def without_script(markup: str) -> tuple[str, bool]:
    """Return the markup with a mark where it first loads Plotly, and whether it does."""
    marked, count = _TAG.subn(_PLACE, markup, count=1)
    return (_TAG.sub("", marked), True) if count else (markup, False)


def without_drawing(markup: str) -> str:
    """Leave out the scripts that do nothing but hand data to Plotly."""
    return _SCRIPT.sub(lambda found: " " if _only_draws(found[1]) else found[0], markup)


def _only_draws(script: str) -> bool:
    code, at, decoder = [], 0, json.JSONDecoder()
    try:
        while found := _DATA.search(script, at):
            code += [script[at : found.end()], "0"]
            at = decoder.raw_decode(script, found.end())[1]
    except (ValueError, RecursionError):
        return False
    return bool(_DRAWING.fullmatch("".join("".join([*code, script[at:]]).split())))


def is_needed_by(view: bytes) -> bool:
    return view.endswith(ASK_FOR_SCRIPT.encode())


def installed_script() -> Path | None:
    package = find_spec("plotly")
    file = package and package.origin and Path(package.origin).parent / "package_data/plotly.min.js"
    return file if file and file.is_file() else None
