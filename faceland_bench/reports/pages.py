"""Filling the HTML templates, with everything escaped."""

from functools import cache
from typing import Any

import jinja2

from faceland_bench import __version__


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("faceland_bench.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(version=__version__, **values)
