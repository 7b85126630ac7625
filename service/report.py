"""An evaluation as one HTML file: the page's own result view, with its data and pictures inside."""

import base64
import hashlib
import re
from contextlib import suppress
from pathlib import Path

from pydantic_core import to_json

from ticnn import Collection, Evaluation
from ticnn.types.errors import NotFound

WEB = Path(__file__).parent / "web"
DRAW = """
const { result, pictures } = JSON.parse(document.querySelector("#data").textContent);
const view = resultView(result, (id) => h("img", { alt: "", src: pictures[id] }));
document.querySelector("main").append(h(".stack", h("h1", "ticnn evaluation"), view));
"""
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src {style_hash}; script-src {script_hash}">
<title>ticnn evaluation</title>
<style>{style}</style>
<main></main>
<noscript>{summary}</noscript>
<script id="data" type="application/json">{data}</script>
<script type="module">{script}</script>
</html>
"""


def report_html(result: Evaluation, collection: Collection) -> str:
    pictures = {}
    for query in result.worst_queries:
        for image_id in filter(None, [query.id, *(found.id for found in query.results)]):
            with suppress(NotFound):
                encoded = base64.b64encode(collection.thumbnail(image_id)).decode()
                pictures[image_id] = f"data:image/jpeg;base64,{encoded}"
    style = _read("base.css", "evaluation.css")
    script = re.sub(r"^(import .*|export )", "", _read("dom.js", "result.js"), flags=re.M) + DRAW
    ns_score = "" if result.ns_score is None else f"NS-score {result.ns_score:.3f}, "
    return PAGE.format(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        summary=f"{ns_score}mAP {result.map:.3f}. The rest needs JavaScript.",
        # With no "<" in it, no name can end the script element.
        data=to_json({"result": result, "pictures": pictures}).decode().replace("<", "\\u003c"),
    )


def _read(*names: str) -> str:
    return "".join((WEB / name).read_text(encoding="utf-8") for name in names)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
