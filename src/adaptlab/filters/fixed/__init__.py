"""Gradient filters in integer arithmetic."""

from adaptlab.filters.fixed.filter import FixedPoint

__all__ = ["FixedPoint"]
