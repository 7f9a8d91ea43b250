"""Each tutorial, followed from its first line to its last."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.helpers import CHECKOUT, execute

pytestmark = pytest.mark.readme

BLOCK = re.compile(r'```(\w+)(?: title="(.+?)")?\n(.*?)```', re.S)


def outline(text):
    """Its lines without their numbers and hashes, which another processor may change."""
    lines = (re.sub(r"[\da-f]*\d[\da-f]*|[-+\s*]", "", line) for line in text.splitlines())
    return [line for line in lines if line.strip("…")]


@pytest.mark.parametrize(
    "page", sorted(CHECKOUT.glob("docs/tutorials/*.md")), ids=lambda page: page.stem
)
def test_a_tutorial_prints_what_its_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if "--study reference" in page.read_text():
        shutil.copytree(CHECKOUT / "results/reference", "results/reference")
    names, printed = {}, ""
    for language, file, text in BLOCK.findall(page.read_text()):
        if file:
            Path(file).write_text(text)
        elif language == "python":
            exec(text, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = execute("sh", "-ec", f"exec 2>&1\n{text}").stdout
        else:
            # A close contest may have another winner there, which changes a few lines.
            is_printed = [line in outline(printed) for line in outline(text)]
            assert sum(is_printed) > len(is_printed) / 2, printed
