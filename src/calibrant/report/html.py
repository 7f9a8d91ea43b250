"""Pages from templates. Each is one file that loads nothing from anywhere."""

import base64
import json
from pathlib import Path
from typing import Any

import jinja2

from calibrant.runtime.text import printable

TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)
    environment.filters["base64"] = lambda png: base64.b64encode(png).decode()
    return printable(environment.get_template(template).render(content))
