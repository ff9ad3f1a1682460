"""A report as one HTML page that needs no other file, no script and no network."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

from hamcomp import __version__
from hamcomp.reporting.table import FAILURE_MARK, Table
from hamcomp.runtime.text import sanitize_text

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 74rem; margin: 2rem auto;
       padding: 0 1rem; }
h1 { margin-bottom: 0; } h2 { font-size: 1.1rem; margin: 2rem 0 .4rem; }
h1, p, li { overflow-wrap: anywhere; }
img { display: block; max-width: 100%; margin: 1.5rem auto; }
.table { overflow: auto; max-height: 36rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .8rem; text-align: right; white-space: nowrap; }
th { white-space: normal; vertical-align: bottom; }
th { position: sticky; top: 0; background: white; box-shadow: inset 0 -2px #444; }
tbody tr:nth-child(even) { background: #f3f5f7; }
.text { text-align: left; } .inexact, .remark { color: #5c5c5c; } .inexact { font-style: italic; }
.fails { color: #b84a00; font-weight: 600; } .remark { margin: .3rem 0; font-size: .9rem; }
@media print { .table { max-height: none; } }
"""


def render_page(title: str, subtitle: str, sections: Iterable[str]) -> str:
    """Return a document of the HTML `sections`, under the plain text `title` and `subtitle`."""
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{_escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{_escape(title)}</h1>",
            render_remark(subtitle),
            *sections,
            render_remark(f"Made by hamcomp {__version__}."),
            "</body>\n</html>\n",
        ]
    )


def render_remark(text: str) -> str:
    return f'<p class="remark">{_escape(text)}</p>'


def render_list(items: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{_escape(item)}</li>' for item in items)}</ul>"


def render_image(svg: bytes, description: str) -> str:
    return f'<img alt="{_escape(description)}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'


def render_table(table: Table) -> str:
    def render_row(cells: list[str], tag: str) -> str:
        classes = ["text" if index < table.text_columns else _classify_cell(cell) for index, cell in enumerate(cells)]
        opening_tags = [f'<{tag} class="{name}">' if name else f"<{tag}>" for name in classes]
        content = "".join(f"{start}{_escape(cell)}</{tag}>" for start, cell in zip(opening_tags, cells, strict=True))
        return f"<tr>{content}</tr>"

    header, *body = table.rows
    return "\n".join(
        [
            f'<h2>{_escape(table.title)}</h2>\n<div class="table"><table>',
            f"<thead>{render_row(header, 'th')}</thead>\n<tbody>",
            *(render_row(cells, "td") for cells in body),
            "</tbody></table></div>",
            *map(render_remark, table.remarks),
        ]
    )


def _classify_cell(cell: str) -> str:
    return "fails" if cell.startswith(FAILURE_MARK) else "inexact" if cell.startswith(("≤", "≥", "~")) else ""


def _escape(text: object) -> str:
    return escape(sanitize_text(text))
