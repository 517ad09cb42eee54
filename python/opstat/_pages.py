"""What shows as a table in a terminal, and as a page in a notebook."""

from __future__ import annotations

import html

from ._captures import output_of


class View:
    """What one of the opstat command's actions makes of a capture."""

    def __init__(self, action: str, capture: bytes, *options: str) -> None:
        self._action, self._capture, self._options = action, capture, options

    def _in_format(self, name: str) -> str:
        made = output_of(self._action, self._capture, f"--format={name}", *self._options)
        return made.decode(errors="backslashreplace")

    def html(self) -> str:
        """The page, as one file that needs no network."""
        return self._in_format("html")

    def __repr__(self) -> str:
        return self._in_format("table").rstrip("\n")

    def _repr_html_(self) -> str:
        # In ASCII, since the page's script runs only if no character of it has changed.
        page = html.escape(self.html()).encode("ascii", "xmlcharrefreplace").decode()
        # Without allow-same-origin, neither page can touch the other.
        return (
            '<iframe title="opstat" sandbox="allow-scripts" '
            'style="width: 100%; height: 720px; border: 0; resize: vertical" '
            f'srcdoc="{page}"></iframe>'
        )
