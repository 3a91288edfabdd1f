"""Writes a filter as C. `c` is the translator, and the rest decides what it is to translate."""

from adaptlab.exporting.writing import Exported, export

__all__ = ["Exported", "export"]
