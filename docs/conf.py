"""Builds the manual and the API reference as a site that works offline. Run `make docs`."""

from importlib.metadata import version as installed

project, release = "adaptlab", installed("adaptlab")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
default_role = "code"
myst_heading_anchors = 3
templates_path, exclude_patterns = ["templates"], ["templates"]

autosummary_ignore_module_all = False
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_member_order = "bysource"
napoleon_custom_sections = [("Attributes", "params_style")]  # Several names may share an entry.
napoleon_use_rtype = False
toc_object_entries = False

html_theme, html_title = "furo", f"adaptlab {release}"
html_show_copyright = html_copy_source = False


def keep_bars(app, what, name, target, options, lines: list[str]) -> None:
    """Our |e| is a magnitude, which reStructuredText would take for a substitution."""
    lines[:] = [line if ">>>" in line else line.replace("|", r"\|") for line in lines]


def setup(app) -> None:
    app.connect("autodoc-process-docstring", keep_bars)
