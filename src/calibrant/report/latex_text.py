"""Any text as LaTeX that pdflatex sets without a package."""

import re
import unicodedata

from calibrant.runtime.text import one_line, spelt_out

GREEK = "αβγδεζηθικμνξπρστυφχψω"  # LaTeX calls these as Unicode does
SYMBOLS = {letter: unicodedata.name(letter).split()[-1].lower() for letter in GREEK} | {
    "λ": "lambda", "Δ": "Delta", "Σ": "Sigma", "±": "pm", "×": "times", "≤": "leq", "≥": "geq",
}  # fmt: skip
ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {'"': r"\texttt{\char34}", "`": r"\textasciigrave{}", "−": "$-$"}
    | {character: f"$\\{name}$" for character, name in SYMBOLS.items()}
)
KNOWN = "ßæÆœŒøØłŁı–—‘’“”…°§·µ²³€£"  # to LaTeX itself
# By the combining mark, as in é = e + U+0301.
ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u",
    "\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip


def as_latex(text: str) -> str:
    """A character that its fonts lack is spelt out."""
    escaped = "".join(map(_character, unicodedata.normalize("NFC", one_line(text))))
    return re.sub("-(?=-)", "-{}", escaped)  # or they would join into a dash


def _character(character: str) -> str:
    if character in ESCAPES or character in KNOWN or character.isascii():
        return ESCAPES.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and (accent := ACCENTS.get(marks)):
        dotless = r"\i" if letter == "i" else letter
        return f"\\{accent}{{{dotless}}}"
    return as_latex(spelt_out(character))
