"""A filter as its drivers see it. `describe` gives all that they know of it."""

from adaptlab.filters.rule.description import Rule, describe, inherits, is_users, user_wrote

__all__ = ["Rule", "describe", "inherits", "is_users", "user_wrote"]
