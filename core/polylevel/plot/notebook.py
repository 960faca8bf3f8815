"""Figures in a notebook, by Bokeh alone.

HoloViews's own display goes through Panel, which waits for the internet once the dashboard's widgets are imported.
"""

import json
import secrets
import sys
from typing import Any

_SHOW = """<div id="{name}"></div>{bokeh}<script>
(() => {{
  const draw = () => Bokeh.embed.embed_item({item}, "{name}")
  if (window.Bokeh) return setTimeout(draw)
  document.head.append(Object.assign(document.createElement("script"), {{src: "{address}", onload: draw}}))
}})()
</script>"""
_has_sent_bokeh = False


def is_in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def html_of(figure: Any) -> str:
    """The first figure brings Bokeh's script with it. If the page has lost that, a later one fetches it."""
    global _has_sent_bokeh
    import holoviews as hv
    from bokeh.embed import json_item
    from bokeh.resources import Resources

    item = json.dumps(json_item(hv.render(figure, backend="bokeh"))).replace("<", "\\u003c")
    bokeh = "" if _has_sent_bokeh else f"<script>{Resources('inline', components=['bokeh']).js_raw[0]}</script>"
    _has_sent_bokeh = True
    address = Resources("cdn", components=["bokeh"]).js_files[0]
    return _SHOW.format(name=f"polylevel-{secrets.token_hex(8)}", bokeh=bokeh, item=item, address=address)
