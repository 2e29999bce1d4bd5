"""Loading of the HTML templates, with autoescaping because values include users' text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template


@cache
def load_template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,.0f}".format, percent=lambda rate: "–" if rate is None else f"{rate:.0%}"
    )
    return environment.get_template(name)
