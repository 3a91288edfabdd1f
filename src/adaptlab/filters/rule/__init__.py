"""A filter as its drivers see it. `describe` gives all that they know of it."""

from adaptlab.filters.rule.description import Rule, describe

__all__ = ["Rule", "describe"]
