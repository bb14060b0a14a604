"""Compare a run's claims with the committed ones: `python -m morgan.publishing.claims _build/results`."""

import sys
from pathlib import Path

import pandas as pd

from morgan.publishing import paths, runner, site


def differences(results: Path, chapters: list[str], *, evidence: bool) -> list[str]:
    """A line for each claim of `chapters` whose verdict in the folder `results` is not the committed one.

    With `evidence` the words and figures behind the verdict must be equal too, unless they are timings.
    """

    def read(folder: Path) -> dict[str, str]:
        claims = site.verdicts(folder)
        return {
            claim.metric: f"{claim.as_published} as published, {claim.verdict} with our changes"
            + (f" ({claim.measured} {claim.basis})" if evidence and not runner.is_timed(claim.chapter) else "")
            for claim in claims[claims.chapter.isin(chapters)].itertuples()
        }

    both = pd.DataFrame({"committed": read(paths.RESULTS), "now": read(results)}, dtype=object).fillna("none")
    return [f"{claim} Committed: {old}. Now: {new}." for claim, old, new in both.itertuples() if old != new]


def main(results: Path) -> str | None:
    """The complaint, if the chapters that wrote into `results` did not make the committed claims."""
    chapters = [path.stem for path in results.glob("*.csv")]
    if not chapters:
        return f"{results} holds no results."
    return "\n".join(differences(results, chapters, evidence=True)) or None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
