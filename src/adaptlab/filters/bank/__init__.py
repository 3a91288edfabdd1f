"""A filter for each of many signals."""

from adaptlab.filters.bank.bank import Bank, BankStream

__all__ = ["Bank", "BankStream"]
