"""Users' text, made fit to show. Each medium's own syntax is escaped where it is written."""

import re
from collections.abc import Sequence

# Control characters but tab and newline, marks that reverse the direction of writing, and the
# stand-ins for bytes of a file's name that are not UTF-8.
UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With whatever would command a terminal, or could not be encoded, spelt out."""
    return UNPRINTABLE.sub(lambda found: spelt_out(found[0]), text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def spelt_out(character: str) -> str:
    """As Python writes it in ASCII, such as \\x1b or \\u732b."""
    return character.encode("unicode_escape").decode()


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right. Rows may be short."""
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )
