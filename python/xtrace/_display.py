"""A trace in a notebook: the text of `xtrace summary`, and the page of `xtrace view` below it."""

import json
from html import escape
from typing import Optional, Sequence

from ._cells import cells_on_disk, labels_by_base_name, name_cells
from ._error import Error
from ._reader_process import read_output

# A notebook stores its outputs, so each must be small whatever the size of the trace.
PAGE_SIZE = "1M"
_MAX_TEXT = 1 << 16

# Without allow-same-origin, the page cannot reach the notebook or its server.
_FRAME = (
    '<iframe sandbox="allow-scripts" title="xtrace" srcdoc="{}" '
    'style="width: 100%; height: 680px; border: 1px solid #8886; resize: vertical"></iframe>'
)

# For utils/page/web/format.js.
_LABELS = '<meta name="file-labels" content="{}">'


def as_text(text: str) -> str:
    style = "font: 13px/1.3 monospace; white-space: pre; overflow-x: auto; padding-bottom: 1em"
    return f'<pre style="{style}">{escape(text)}</pre>'


class Display:
    """`words` choose the trace and filter it. Without a `page_size`, there is only the summary."""

    def __init__(self, words: Sequence[str], page_size: Optional[str] = PAGE_SIZE) -> None:
        self._words = words
        self._page_size = page_size
        summary, said = read_output("summary", *words)
        text = "".join(f"xtrace: {line}\n" for line in said) + summary.decode(errors="replace")
        cut = "\n[xtrace summary has the rest]" if len(text) > _MAX_TEXT else ""
        self._text = name_cells(text[:_MAX_TEXT]).rstrip() + cut

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return as_text(self._text) + (self._page() if self._page_size else "")

    def _page(self) -> str:
        try:
            with cells_on_disk():
                page, _ = read_output("view", "-o-", f"--max-size={self._page_size}", *self._words)
        except Error as error:
            return as_text(f"xtrace: there is no page: {error}".replace("--max-", "--page-"))
        labels = _LABELS.format(escape(json.dumps(list(labels_by_base_name().items()))))
        return _FRAME.format(escape(page.decode().replace("<title>", labels + "<title>", 1)))
