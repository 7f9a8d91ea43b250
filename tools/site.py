"""A hook for MkDocs. The site has the checkout's layout, so that one link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

BESIDE_THE_MANUAL = [
    "*.md", "CITATION.cff", "LICENSE", "examples/*.py", "results/reference/*.md",
    "results/reference/figures/*", "results/reference/tables/*.md", "results/reference/study/*/*",
]  # fmt: skip


def on_files(files: Files, config: MkDocsConfig) -> Files:
    checkout = Path(config.docs_dir).parent
    ours = (path for each in ["docs/**/*.*", *BESIDE_THE_MANUAL] for path in checkout.glob(each))
    places = str(checkout), config.site_dir, config.use_directory_urls
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    return Files([*of_theme, *(File(str(path.relative_to(checkout)), *places) for path in ours)])
