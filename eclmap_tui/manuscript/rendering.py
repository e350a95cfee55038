"""The Jinja2 environment for the templates in templates/.

LaTeX uses braces and %, so the delimiters are `<< value >>`, `<% statement %>` and `<# comment #>`. Values
are not escaped automatically: pass any text from a study or a store through `escape_latex`. The filters
`paragraph` and `table` normalize the white space of their bodies, so templates may indent and wrap freely.
"""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from eclmap.results.quantities import format_count
from eclmap_tui.manuscript import latex

_ENVIRONMENT = Environment(
    loader=PackageLoader("eclmap_tui.manuscript"),
    undefined=StrictUndefined,
    block_start_string="<%",
    block_end_string="%>",
    variable_start_string="<<",
    variable_end_string=">>",
    comment_start_string="<#",
    comment_end_string="#>",
)
_ENVIRONMENT.filters.update(
    collapse_whitespace=latex.collapse_whitespace,
    count_of=format_count,
    escape_latex=latex.escape_latex,
    paragraph=latex.wrap_paragraph,
    series=latex.format_list,
    table=latex.format_table,
)
_ENVIRONMENT.globals["wrapped_column"] = latex.format_wrapped_column


def render_template(file_name: str, **context: object) -> str:
    """Render the template for the LaTeX file `file_name`, with one blank line between paragraphs."""
    text = _ENVIRONMENT.get_template(f"{file_name}.j2").render(context)
    return re.sub(r"\n\s*\n *", "\n\n", text).strip() + "\n"
