"""Fit a table of runs that the visitor uploads. It stays in this visitor's session, in memory."""

import asyncio
from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn
import panel_material_ui as mui

import polylevel as pl
from polylevel_dashboard import layout, style
from polylevel_dashboard.compute import uploads
from polylevel_dashboard.jobs import WORKERS
from polylevel_dashboard.views.base import View
from polylevel_dashboard.views.moments import describe_statistics
from polylevel_dashboard.widgets.insist import insist
from polylevel_dashboard.widgets.number import NumberField

_INVITATION = (
    "<p>Upload a CSV file or a workbook with a header and one row for each run: a column for each input, one for the "
    "output and, if you like, one for the mesh size or level. "
    f"The limit is {uploads.MAX_BYTES // 2**20} MB. For example:</p>"
    + style.table(("k", "load", "h", "drag"), [("1.31", "10.4", "0.1", "0.524"), ("1.87", "9.2", "0.05", "0.391")])
)


def _file_input(refused: Callable[[], None]) -> mui.FileInput:
    widget = mui.FileInput(label="Upload runs", max_file_size=uploads.MAX_BYTES, chunk_size=2**21, width=150)
    # The browser refuses a file past the limit before sending it, in a message on which the widget raises.
    # A subclass could not find the widget's JavaScript, so the handler is wrapped.
    handle = widget._handle_msg
    widget._handle_msg = lambda message: refused() if message["status"] == "error" else handle(message)
    return widget


class _ColumnRow:
    """One column's role, and the parameters of its distribution if it is an input."""

    def __init__(self, table: pl.Table, name: str, role: str, changed: Callable[..., None]) -> None:
        self._table, self._name = table, name
        compact = {"size": "small", "margin": (6, 4)}
        self._role = mui.Select(label="Role", options=uploads.ROLES, value=role, width=170, **compact)
        self._numbers = [NumberField(width=120, margin=compact["margin"]) for _ in range(2)]
        title = style.html(f"<b>{escape(name)}</b>", sizing_mode=None, width=110, align="center")
        title.styles = {"overflow-wrap": "anywhere"}
        self.layout = layout.flow(title, self._role, pn.Row(*self._numbers, margin=0), align="flex-end")
        self._suggest()
        self._role.param.watch(self._suggest, "value")
        for widget in (self._role, *self._numbers):
            widget.param.watch(changed, "value")

    @property
    def choice(self) -> uploads.Choice:
        return uploads.Choice(self._name, self._role.value, *(number.value for number in self._numbers))

    def _suggest(self, *_: object) -> None:
        law = uploads.LAWS.get(self._role.value)
        try:
            values = uploads.guess_parameters(self._table, self._name, self._role.value) if law else (0, 0)
        except ValueError:
            # The fit will report the faulty cell.
            values = (0, 1)
        for number, label, value in zip(self._numbers, law.parameters if law else ("", ""), values, strict=True):
            number.param.update(label=label, value=value, visible=law is not None)


class DataView(View):
    lead = "Fit a [surrogate] to [run|runs] that you already have, and see which inputs matter."
    has_script = False
    hint = "Check each input's distribution: the first guess is the rows' own range, which may not be yours."

    def settings(self) -> set[str]:
        return set()

    def build(self) -> pn.viewable.Viewable:
        self._table: pl.Table | None = None
        self._rows: list[_ColumnRow] = []
        self._request = 0
        self._upload = _file_input(lambda: self._say(uploads.TOO_LARGE))
        self._upload.param.watch(self._read, "value")
        self._fit_button = mui.Button(label="Fit", on_click=self._fit, disabled=True)
        self._columns = layout.stack()
        self._report, self._downloads = style.html(_INVITATION, css_classes=["data-report"]), layout.flow()
        example = mui.Button(label="Try an example", on_click=self._try_example, variant="outlined")
        buttons = layout.flow(self._upload, self._fit_button, example)
        choices = layout.wanting(570, layout.stack(buttons, self._columns))
        return layout.flow(choices, layout.wanting(340, layout.stack(self._report, self._downloads)))

    def draw(self) -> None:
        """Nothing here follows the sidebar."""

    async def _try_example(self, *_: object) -> None:
        await self._load(uploads.example())
        await self._fit()

    async def _read(self, *_: object) -> None:
        await self._load(self._upload.value or b"")

    async def _load(self, contents: bytes) -> None:
        self._table, self._columns.objects = None, []
        insist(self._fit_button, disabled=True)
        if table := await self._in_worker("Reading…", uploads.read_upload, contents):
            self._table = table
            self._rows = [_ColumnRow(table, *entry, self._outdate) for entry in uploads.first_roles(table).items()]
            self._columns.objects = [row.layout for row in self._rows]
            insist(self._fit_button, disabled=False)
            self._say(" ".join([f"{len(table):,} rows.", *table.notes, "Choose each column's role, then press Fit."]))

    async def _fit(self, *_: object) -> None:
        choices = [row.choice for row in self._rows]
        if result := await self._in_worker("Fitting…", uploads.fit_upload, self._table, choices):
            verdict = style.notice("good" if result.converged else "bad", escape(result.message))
            self._report.object = verdict + describe_statistics(result, style.COLOURS["adaptive"], uploads.MAX_COLUMNS)
            self._downloads.objects = [
                mui.FileDownload(label="Surrogate", file=uploads.surrogate_file(result), filename="surrogate.npz"),
                mui.FileDownload(label="Statistics", file=uploads.statistics_file(result), filename="statistics.csv"),
            ]

    async def _in_worker(self, doing: str, function: Callable[..., Any], *arguments: object) -> Any:
        """The function's result; or None if it was refused, which is then shown, or is out of date by now."""
        self._say(doing)
        request = self._request
        try:
            result = await asyncio.wrap_future(WORKERS.submit(function, *arguments))
        except ValueError as error:
            if request == self._request:
                self._say(str(error))
            return None
        return result if request == self._request else None

    def _outdate(self, *_: object) -> None:
        self._say("Press Fit to use these choices.")

    def _say(self, text: str) -> None:
        """Replace whatever is shown, and whatever is still on its way."""
        self._request += 1
        self._report.object, self._downloads.objects = f"<p>{escape(text)}</p>", []
