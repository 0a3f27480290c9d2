"""What results are made of, and how they look in a terminal and in a notebook."""

from __future__ import annotations

import functools
import html
import types
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from ._errors import InputError
from ._files import File
from .options import FilePath

_MAX_ROWS_SHOWN = 40


class Record(dict[str, Any]):
    """The fields that the command prints with --json, as attributes and as keys."""

    _columns: ClassVar[tuple[str, ...]] = ()

    def __init__(self, fields: Mapping[str, Any]) -> None:
        hints = _hints(type(self))
        super().__init__({name: _typed(value, hints.get(name)) for name, value in fields.items()})

    # A type checker goes by the annotations of each kind of record.
    if not typing.TYPE_CHECKING:

        def __getattr__(self, field):
            if field not in self:
                raise AttributeError(f"{type(self).__name__} has no field '{field}'")
            return self[field]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_brief(self[name])}" for name in self._shown())
        return f"{type(self).__name__}({fields})"

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{html.escape(name)}</th>{_td(name, self[name])}</tr>" for name in self)
        return f"<table>{''.join(rows)}</table>"

    def _shown(self) -> list[str]:
        return [name for name in self._columns or self if name in self]


R = TypeVar("R", bound=Record)


class Table(list[R]):
    """A list of records that displays as a table. pandas.DataFrame takes it as it is."""

    def __repr__(self) -> str:
        if not self:
            return "[]"
        names = self[0]._shown()
        rows = [names, *([_cell(name, row[name]) for name in names] for row in self._head())]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, *self._rest()])

    def _repr_html_(self) -> str:
        names = self[0]._shown() if self else []
        rows = ["".join(f"<th>{html.escape(name)}</th>" for name in names)]
        rows += ["".join(_td(name, row[name]) for name in names) for row in self._head()]
        rows += [f'<td colspan="{len(names)}">{line}</td>' for line in self._rest()]
        return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(repr(self))

    def _head(self) -> list[R]:
        return self[:_MAX_ROWS_SHOWN]

    def _rest(self) -> list[str]:
        return [f"and {len(self) - _MAX_ROWS_SHOWN} more"] if len(self) > _MAX_ROWS_SHOWN else []


def table_of(kind: type[R], rows: Iterable[Mapping[str, Any]]) -> Table[R]:
    return Table(kind(row) for row in rows)


class Page:
    """An HTML page that needs no network. A notebook shows it in a frame."""

    def __init__(self, file: FilePath) -> None:
        self.html = Path(file).read_text(encoding="utf-8", errors="replace")

    def save(self, file: FilePath) -> None:
        """It replaces an earlier page there, but no other kind of file."""
        path = File(file, "file").path
        try:
            with path.open("a+b") as page:
                page.seek(0)
                if not b"<!doctype html".startswith(page.read(14).lower()):
                    raise InputError(f"'{path}' is not an HTML page; name another file")
                page.truncate(0)
                page.write(self.html.encode())
        except OSError as error:
            raise InputError(f"cannot write '{path}' ({error.strerror}); choose another") from None

    def __repr__(self) -> str:
        return f"<Page of {len(self.html)} characters; save() it for a browser>"

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width:100%;height:720px;border:0"></iframe>'
        )


def format_seconds(seconds: float) -> str:
    rounded = float(f"{seconds:.3g}")
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if rounded >= size:
            return f"{rounded / size:g} {unit}"
    return f"{rounded / 1e-9:g} ns"


@functools.cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _typed(value: Any, hint: Any) -> Any:
    """Makes the records and tables that a field's annotation asks for."""
    if typing.get_origin(hint) is types.UnionType:
        hint = typing.get_args(hint)[0]
    if typing.get_origin(hint) is Table:
        return table_of(typing.get_args(hint)[0], value)
    is_record = typing.get_origin(hint) is None and isinstance(value, dict) and hint is not None
    return hint(value) if is_record else value


def _brief(value: object) -> str:
    return f"<{len(value)} rows>" if isinstance(value, Table) else repr(value)


def _cell(name: str, value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float) and name.startswith("share"):
        return f"{value:.0%}"
    if isinstance(value, float):
        return format_seconds(value) if "seconds" in name else f"{value:.4g}"
    return _brief(value) if isinstance(value, Table) else str(value)


def _td(name: str, value: object) -> str:
    if isinstance(value, Table | Record):
        return f"<td>{value._repr_html_()}</td>"
    return f'<td style="text-align:left">{html.escape(_cell(name, value))}</td>'
