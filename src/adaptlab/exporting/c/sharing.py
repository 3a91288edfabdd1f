"""Finds where C, which copies an array, would differ from NumPy, which gives it a second name.

The two agree unless an array that has two names is changed in place. This takes no account of
the order of statements, so it may refuse a rule that is sound, but never passes one that is not.
"""

from collections.abc import Iterable

from adaptlab.compiled.diagnosis import RuleError
from adaptlab.exporting.c.source import REFUSAL


class Sharing:
    def __init__(self) -> None:
        #: The storages that are changed element by element.
        self.changed: set[str] = set()
        #: Those that only pass an array on, since no name refers to them by the time it changes.
        self.passing: set[str] = set()
        self._groups: list[set[str]] = []
        self._places: dict[str, tuple[str, int]] = {}

    def join(self, storages: Iterable[str], place: tuple[str, int]) -> None:
        """Note that at this line the storages may come to stand for one array."""
        group = set(storages)
        self._places |= dict.fromkeys(group, place)
        apart = [each for each in self._groups if not each & group]
        self._groups = [*apart, group.union(*(each for each in self._groups if each & group))]

    def check(self) -> None:
        for names in (group - self.passing for group in self._groups):
            if len(names) > 1 and (changed := names & self.changed):
                cause = "this gives one array two names, and it is also changed in place. Copy it"
                raise RuleError(REFUSAL, cause, *self._places[min(changed)])
