"""Jinja's templates, and the filters that they use."""

import functools
from typing import Any

import jinja2
import numpy as np


def render(package: str, name: str, **values: Any) -> str:
    """Fills in the template `name` in the folder of `package`. All values are escaped."""
    return _environment(package).get_template(name).render(values)


@functools.cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # A page is rendered once, and optimising takes longer than that.
    )
    environment.filters.update(percent=_percent, thousands="{:,}".format, cut=cut, decimal=_decimal)
    return environment


def cut(value: Any, length: int) -> str:
    """Drops the middle of long text: the end is often what tells two names apart."""
    text = str(value)
    end = length // 3
    return text if len(text) <= length else f"{text[: length - end - 1]}…{text[-end:]}"


def _percent(share: float) -> str:
    """One decimal, without rounding a rare thing to never or a likely one to certain."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def _decimal(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")
