"""Computes every exhibit, and writes them out."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adaptlab.checks import Seed
from adaptlab.files.atomic import PathLike, write_csv
from adaptlab.progress import progress
from adaptlab.report.page import Page
from adaptlab.report.papers import agreement, beyond, nascimento_sayed, widrow
from adaptlab.report.papers.exhibit import Claim, Exhibit
from adaptlab.report.style import save_figure
from adaptlab.results import Summary

SECTIONS: dict[str, list[Callable[..., Exhibit]]] = {
    "Nascimento and Sayed": [
        nascimento_sayed.figure_1,
        nascimento_sayed.figure_2,
        nascimento_sayed.figure_3,
        nascimento_sayed.figure_4,
    ],
    "Widrow": [widrow.figure_1],
    "Beyond the papers": [beyond.stability_map, beyond.lattice, beyond.other_rules],
    "Theory against simulation": [agreement.families],
}


@dataclass(frozen=True, repr=False, eq=False)
class Reproduction(Summary):
    sections: dict[str, list[Exhibit]]

    def claims(self, section: str) -> list[Claim]:
        return [claim for exhibit in self.sections[section] for claim in exhibit.claims]

    def title(self) -> str:
        return "The papers, reproduced"

    def rows(self) -> dict[str, str]:
        rows = {}
        for section, exhibits in self.sections.items():
            holds = [claim.holds for claim in self.claims(section)]
            rows[section] = (
                f"figures: {len(exhibits)}; claims that hold: {holds.count(True)}, "
                f"that fail: {holds.count(False)}; questions answered: {holds.count(None)}"
            )
        return rows

    def save(self, folder: PathLike) -> None:
        """Write index.html, claims.csv, and each figure as PNG and PDF."""
        page = Page(self.title(), "Every number and curve here was computed by this run.")
        for section, exhibits in self.sections.items():
            for exhibit in exhibits:
                page.heading(f"{section}. {exhibit.title}").figure(exhibit.figure, exhibit.caption)
                page.table(exhibit.claims[0].columns, (claim.cells for claim in exhibit.claims))
                for suffix in ("png", "pdf"):
                    save_figure(exhibit.figure, Path(folder, f"{exhibit.name}.{suffix}"))
        page.save(Path(folder, "index.html"))
        rows = [
            (name, claim.statement, claim.printed, claim.computed, claim.finding)
            for name in self.sections
            for claim in self.claims(name)
        ]
        # Without the byte-order mark, spreadsheets garble the Greek letters.
        write_csv(Path(folder, "claims.csv"), [("Source", *Claim.columns), *rows], "utf-8-sig")


def reproduce(*, rng: Seed = None, executor: Executor | None = None) -> Reproduction:
    """Compute the figures of both papers, check their claims, and answer what they left open."""
    rng, sections = np.random.default_rng(rng), {name: list[Exhibit]() for name in SECTIONS}
    with progress("Reproducing the papers", sum(map(len, SECTIONS.values()))) as advance:
        for name, makers in SECTIONS.items():
            for make in makers:
                sections[name].append(make(rng=rng, executor=executor))
                advance(1)
    return Reproduction(sections)
