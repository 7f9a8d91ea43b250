"""Hooks for MkDocs. The site has the checkout's layout, so that one link works in both."""

import html
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from PIL import Image

BESIDE_THE_MANUAL = [
    "*.md", "CITATION.cff", "LICENSE", "examples/*.py", "results/reference/*.md",
    "results/reference/figures/*", "results/reference/tables/*.md", "results/reference/study/*/*",
]  # fmt: skip
FIGURE = re.compile(r'<p>(<img alt="([^"]*)" src="([^"]+\.png)"[^>]*>)</p>')
# A row's leading cells, if a number follows them.
NAMES = re.compile(r'<tr>\n((?:<t[dh]>.*\n)+)(?=<t[dh] style="text-align: right)')


def on_files(files: Files, config: MkDocsConfig) -> Files:
    checkout = Path(config.docs_dir).parent
    ours = (path for each in ["docs/**/*.*", *BESIDE_THE_MANUAL] for path in checkout.glob(each))
    places = str(checkout), config.site_dir, config.use_directory_urls
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    return Files([*of_theme, *(File(str(path.relative_to(checkout)), *places) for path in ours)])


def on_page_content(content: str, page: Page, **_: object) -> str:
    if page.file.src_uri.startswith("results/reference/tables"):
        page.meta["hide"] = ["navigation", "toc"]  # since its tables need the room

    def with_caption(found: re.Match[str]) -> str:
        with Image.open(Path(page.file.abs_src_path or "").parent / found[3]) as image:
            caption = html.escape(image.info.get("Description", "")) or found[2]
        return f"<figure>{found[1]}<figcaption>{caption}</figcaption></figure>"

    return NAMES.sub(_with_names_in_view, FIGURE.sub(with_caption, content))


def _with_names_in_view(found: re.Match[str]) -> str:
    """The first cell stays in view on a narrow screen, and there says what the others do."""
    first, *others = found[1].splitlines()
    texts = (re.sub("<.*?>", "", cell).replace('"', "&quot;") for cell in others)
    marked = f'{first[:3]} class="names" data-also="{", ".join(filter(None, texts))}"{first[3:]}'
    return "\n".join(["<tr>", marked, *others, ""])
