"""Learn the few values that lie far beyond the rest of their column.

The networks cannot: the energy score hardly notices an event that rare, and they train on such values pulled in.
So each gets a *rule*, which says in what box of the other columns it occurs, and how often.

- Values that agree, in rows that are too alike for chance, occur in the box around those rows.
- Three or more with no such explanation occur anywhere, as often as they did.
- Any other may be a discovery or a typing error. It occurs only very near its own row, and so spoils no other.
"""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from morgan.core.mixture import FEWEST_ROWS
from morgan.core.noise import Noise, Stream
from morgan.schema import ranges
from morgan.schema.encoded import Encoded
from morgan.schema.replicates import fingerprints
from morgan.schema.table import Schema

_AGREEING = 2.0  # Values agree if each is at most this many times as far out as the one before.
_SIGNIFICANT = 0.02  # The chance that random rows would look as alike in any column.
_ABSURD = 300  # A lone value this many times the column's range beyond it is taken for an error.
_LONE_CHANCE = 0.8  # That a lone value is seen again at its own setting.
_LONE_ROWS = 30  # In tables with more rows than this, errors outnumber discoveries, and the surroundings shrink.
_SCATTER = 0.04  # Of drawn values, as a share of how far out they are.
_MOST_COLUMNS = 200  # That get rules, from the last. Each rule is as wide as the table.
_N_QUANTILES = 16
_N_GRIDS = 8


class ExtremeRule(NamedTuple):
    """One set of extreme values. All values are encoded."""

    column: int
    values: np.ndarray  # (quantiles,)
    scatter: float
    chance: float  # Inside the box.
    box: np.ndarray  # (2, columns), infinite where a column does not matter.
    shares: np.ndarray  # (columns,), what multiplies the chance if that column is unknown.
    grid: np.ndarray  # (columns,), for a lone value: the size of its surroundings. Otherwise zeros.
    cells: np.ndarray  # (grids,), the fingerprints of those surroundings.


@dataclass
class Extremes:
    """The fields of `ExtremeRule`, each stacked over the rules."""

    column: np.ndarray
    values: np.ndarray
    scatter: np.ndarray
    chance: np.ndarray
    box: np.ndarray
    shares: np.ndarray
    grid: np.ndarray
    cells: np.ndarray

    def apply(self, draws: np.ndarray, matrix: np.ndarray, wanted: np.ndarray, source: Noise) -> None:
        """Put extreme values into `draws` (wanted, draws, rows), given `matrix` (rows, columns), in place."""
        place = {position: index for index, position in enumerate(wanted)}
        rules = [
            rule for rule in map(ExtremeRule._make, zip(*vars(self).values(), strict=True)) if rule.column in place
        ]
        if not rules:
            return
        # One draw decides all the rules, so that columns which are extreme together are drawn so together.
        normals, usual = source(3, draws.shape[1], draws.shape[2], Stream.EXTREMES), draws.copy()
        luck, quantile = ndtr(normals[:2])
        taken = dict.fromkeys(place, 0.0)
        for rule in rules:
            chance = rule.chance
            if rule.grid.any():
                chance *= np.mean(_cells(matrix, rule.grid) == rule.cells[:, None], axis=0)
            for position in np.flatnonzero(np.isfinite(rule.box).any(0)):
                cells = matrix[:, position]
                cells = np.where(np.isnan(cells), usual[place[position]], cells) if position in place else cells
                inside = (rule.box[0, position] <= cells) & (cells <= rule.box[1, position])
                chance = chance * np.where(np.isnan(cells), rule.shares[position], inside)
            values = np.interp(quantile, np.linspace(0, 1, _N_QUANTILES), rule.values) + rule.scatter * normals[2]
            occurs = (taken[rule.column] <= luck) & (luck < taken[rule.column] + chance)
            draws[place[rule.column]] = np.where(occurs, values, draws[place[rule.column]])
            taken[rule.column] = taken[rule.column] + chance


def fit(schema: Schema, table: Encoded, matrix: np.ndarray) -> Extremes | None:
    """The rules for a training table. Cells of `matrix` that a rule alone should account for are blanked in it."""
    rules, measured = [], table.matrix.copy()
    fenced = [(position, column) for position, column in schema.numbers.items() if column.bulk]
    for position, column in fenced[-_MOST_COLUMNS:]:
        values, bulk = column.encode(ranges.exact(table.limits[position])), column.encode(np.array(column.bulk))
        is_output = position in schema.outputs
        others = schema.inputs if is_output else np.delete(np.arange(len(schema.columns)), position)
        finder = _Finder(position, values, measured, others, np.not_equal(schema.sizes, 0))
        for beyond in (bulk[0] - values, values - bulk[1]):
            unexplained: list[int] = []
            for rows in _agreeing(beyond):
                rule = finder.explained(rows, beyond)
                rules += [rule] if rule else []
                unexplained += [] if rule else rows.tolist()
            if schema.n_outputs and not is_output:
                continue  # The main question needs these cells as they are, and never draws them.
            if len(unexplained) >= FEWEST_ROWS:
                rules.append(finder.anywhere(np.array(unexplained), beyond))
                matrix[unexplained, position] = np.nan
                continue
            for row in unexplained:
                if np.ptp(bulk) and beyond[row] > _ABSURD * np.ptp(bulk):
                    warnings.warn(
                        f"Column {column.name!r} has {table.limits[position][0, row]:g} in row {row + 1}, counting "
                        "from 1. It is so far from the rest that it was taken for an error.",
                        stacklevel=5,
                    )
                    matrix[row, position] = np.nan
                else:
                    rules.append(finder.near(row, beyond))
    return Extremes(*(np.array(field) for field in zip(*rules, strict=True))) if rules else None


def _cells(matrix: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """A fingerprint (grids, rows) of the cell that each row lies in, on each of several shifted grids.

    The nearer two rows are, the more cells they share. So a model can know a row's surroundings, and not hold the row.
    """
    steps = matrix[:, grid > 0] / grid[grid > 0]
    return np.array([fingerprints(np.floor(steps + (shift + 0.5) / _N_GRIDS)) for shift in range(_N_GRIDS)])


def _agreeing(beyond: np.ndarray) -> list[np.ndarray]:
    """The rows that lie `beyond` (rows,) the bulk by more than 0, in groups of similar value."""
    rows = np.flatnonzero(beyond > 0)
    rows = rows[np.argsort(beyond[rows], stable=True)]
    return np.split(rows, 1 + np.flatnonzero(beyond[rows][1:] > _AGREEING * beyond[rows][:-1])) if len(rows) else []


@dataclass
class _Finder:
    """Makes rules for one `column`, whose encoded `values` (rows,) may depend on the columns `others` of `matrix`."""

    column: int
    values: np.ndarray
    matrix: np.ndarray
    others: np.ndarray
    is_text: np.ndarray

    def anywhere(self, rows: np.ndarray, beyond: np.ndarray) -> ExtremeRule:
        """A rule with no box."""
        n_columns = self.matrix.shape[1]
        quantiles = np.quantile(self.values[rows], np.linspace(0, 1, _N_QUANTILES), method="inverted_cdf")
        box, chance = np.full((2, n_columns), [[-np.inf], [np.inf]]), len(rows) / np.sum(~np.isnan(self.values))
        no_grid = np.zeros(n_columns), np.zeros(_N_GRIDS, np.uint32)
        return ExtremeRule(
            self.column, quantiles, _SCATTER * beyond[rows].min(), chance, box, np.ones(n_columns), *no_grid
        )

    def explained(self, rows: np.ndarray, beyond: np.ndarray) -> ExtremeRule | None:
        """A rule whose box is narrowed a column at a time, while the rows are too alike for chance; or None."""
        rule, inside = self.anywhere(rows, beyond), ~np.isnan(self.values)
        while len(rows) > 1 and len(self.others):
            cells = self.matrix[:, self.others]
            low, high = cells[rows].min(0), cells[rows].max(0)
            within = (low <= cells) & (cells <= high) & inside[:, None]
            # The log chance that the other rows fall as near the first, or all as near an end of the column.
            counts, total, n_rest = np.maximum(within.sum(0), len(rows)), inside.sum(), np.arange(1, len(rows))[:, None]
            log_chances = np.log((counts - n_rest) / (total - n_rest)).sum(0) + np.log(len(rows)) * (low < high)
            to_an_end = np.minimum((cells[inside] <= high).sum(0), (cells[inside] >= low).sum(0))
            at_an_end = np.log(2) + len(rows) * np.log(np.maximum(to_an_end, 1) / total)
            log_chances = np.where(self.is_text[self.others], log_chances, np.minimum(log_chances, at_an_end))
            log_chances[np.isnan(low) | (self.is_text[self.others] & (low < high))] = 0
            best = int(np.argmin(log_chances))
            if log_chances[best] > np.log(_SIGNIFICANT / len(self.others)):
                break
            position = self.others[best]
            rule.box[:, position] = self._halfway_out(position, low[best], high[best])
            rule.shares[position] = within[:, best].sum() / total
            inside = within[:, best]
        return rule._replace(chance=len(rows) / inside.sum()) if np.isfinite(rule.box).any() else None

    def near(self, row: int, beyond: np.ndarray) -> ExtremeRule:
        """A rule for the surroundings of one row, which fades out before it reaches any other setting."""
        rule = self.anywhere(np.array([row]), beyond)
        known = self.others[~np.isnan(self.matrix[row, self.others])]
        gaps = np.abs(self.matrix[:, known] - self.matrix[row, known])
        gaps = np.where(self.is_text[known] & (gaps > 0), np.inf, np.nan_to_num(gaps)).max(1, initial=0)
        rule.grid[known] = gaps[gaps > 0].min(initial=1) * min(_LONE_ROWS / len(gaps), 1) ** 2
        return rule._replace(chance=_LONE_CHANCE / np.sum(gaps == 0), cells=_cells(self.matrix[[row]], rule.grid)[:, 0])

    def _halfway_out(self, position: int, low: float, high: float) -> tuple[float, float]:
        """The ends of a box from `low` to `high`, moved halfway to the next value in the column, if there is one."""
        if self.is_text[position]:
            return low - 0.5, high + 0.5
        cells = self.matrix[:, position]
        return (low + cells[cells < low].max(initial=-np.inf)) / 2, (high + cells[cells > high].min(initial=np.inf)) / 2
