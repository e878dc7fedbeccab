"""The frame of a report. Text is escaped unless it is already `Html`."""

import html
from collections.abc import Iterable, Sequence

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; margin-bottom: .25rem } h2 { font-size: 1.15rem; margin: 2.2rem 0 .3rem }
p { margin: .3rem 0 .8rem; color: #46525f; overflow-wrap: anywhere }
summary { margin: .6rem 0; cursor: pointer }
svg { width: 100%; max-width: 46rem; height: auto; font-size: 12px; fill: #46525f }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #dde2e8; text-align: left;
         vertical-align: top; overflow-wrap: anywhere }
th { white-space: nowrap } td.number { text-align: right; white-space: nowrap }
td:first-child { min-width: 5rem }
.text { unicode-bidi: plaintext } .pairs { width: 100%; table-layout: fixed }
.pairs th:first-child { width: 4.5rem }
@media (max-width: 40rem) {
  th, td { padding: .3rem .35rem } .pairs th { display: none } svg { font-size: 18px }
  .pairs td { display: block; border: 0 } .pairs td.number { text-align: left; font-weight: 600 }
  .pairs tr { display: block; border-bottom: 1px solid #dde2e8 }
}
.compared { width: 100%; table-layout: fixed; margin-bottom: 1.4rem }
.compared th:is(:first-child, :nth-child(4)) { width: 17% }
.compared th:last-child { width: 3.2rem }
.for, .against { white-space: nowrap } .for { color: #17693a } .against { color: #b3261e }
mark { background: #ffe2a8; border-radius: 2px } small { color: #66727f }
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Html(str):
    """Markup that is safe as it stands."""


def joined(parts: Iterable[object]) -> Html:
    return Html("".join(p if isinstance(p, Html) else html.escape(str(p)) for p in parts))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """Makes an element. In attributes, underscores become hyphens, and `class_` becomes `class`."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
    )
    return Html(f"<{name}{listed}>{joined(children)}</{name}>")


def section(title: str, explanation: str, *content: Html) -> Html:
    return tag("section", tag("h2", title), tag("p", explanation), *content)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], kind: str = "plain") -> Html:
    head = tag("tr", *(tag("th", name) for name in header))
    return tag("table", head, *(tag("tr", *map(_cell, row)) for row in rows), class_=kind)


def _cell(value: object) -> Html:
    if isinstance(value, int | float):
        return tag(
            "td", f"{value:,}" if isinstance(value, int) else f"{value:.3f}", class_="number"
        )
    return tag("td", "" if value is None else value)


def page(title: str, lead: str, *sections: Html) -> str:
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"{tag('title', title)}<style>{_STYLE}</style>"
    )
    body = tag("body", tag("h1", title), tag("p", lead), *sections)
    return f'<!doctype html>\n<html lang="en"><head>{head}</head>{body}</html>\n'
