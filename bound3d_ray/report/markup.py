"""HTML from a template, named by its path in the package. Whatever is put into one is escaped."""

from functools import cache

import jinja2


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bound3d_ray", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["grouped"] = "{:,.0f}".format
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
