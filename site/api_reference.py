"""An MkDocs hook that fills docs/api.md with every name of beam_ssj/__init__.pyi."""

import re
from pathlib import Path

from mkdocs.structure.pages import Page

STUB = Path(__file__).parents[1] / "beam_ssj/__init__.pyi"


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri != "docs/api.md":
        return markdown
    imports = re.findall(r"^from (\S+) import (\w+)", STUB.read_text(), re.MULTILINE)
    imports.sort(key=lambda each: each[1].lower())
    for module, name in imports:
        markdown += f"\n::: beam_ssj{module}.{name}\n"
        if ".transforms" in module or module.startswith(".io."):  # the methods are for Beam
            markdown += "    options: {members: false}\n"
    return markdown
