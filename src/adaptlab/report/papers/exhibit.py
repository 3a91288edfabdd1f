"""What a paper's section comes to: a figure, and the claims that can be checked beside it."""

import math
from dataclasses import dataclass
from typing import ClassVar

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Claim:
    """`holds` is None where the paper left the question open."""

    statement: str
    printed: str
    computed: str
    holds: bool | None

    columns: ClassVar[tuple[str, ...]] = "Claim", "Printed", "Computed", "Finding"

    @classmethod
    def of_value(
        cls, statement: str, printed: float, computed: float, within: float = 0
    ) -> "Claim":
        """It holds if the two agree to six digits, or to a tolerance that the table shows."""
        holds = math.isclose(printed, computed, rel_tol=within or 1e-6)
        shown = "undefined" if math.isnan(printed) else f"{printed:.6g}"
        return cls(
            statement + f" (to {within:.0%})" * bool(within), shown, f"{computed:.6g}", holds
        )

    @property
    def finding(self) -> str:
        return {True: "holds", False: "fails", None: "was open"}[self.holds]

    @property
    def cells(self) -> tuple[str, ...]:
        """Its row in the page, under `columns`."""
        return self.statement, self.printed, self.computed, self.finding


@dataclass(frozen=True)
class Exhibit:
    name: str  # Of its file.
    title: str
    caption: str
    figure: Figure
    claims: tuple[Claim, ...] = ()
