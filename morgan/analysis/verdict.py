"""Say in plain sentences whether the model can be trusted for each output, and what to do if it cannot."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd
from scipy import stats

from morgan.analysis.cross_validation import OURS, CrossValidation
from morgan.analysis.drift import Drift
from morgan.analysis.outcomes import LEVEL, NumberOutcome
from morgan.analysis.usage import gpr_takes
from morgan.analysis.wording import exact, listing, number
from morgan.schema.columns import Name

_FEWEST_VALUES = 20  # With fewer, a 90% interval is expected to miss only once or twice.
_FEWEST_GROUPS = 5
_LEAST_COVERAGE = 0.85  # Below this, a 90% interval misses half as often again as it says.
# Skill scores: the shares by which one method's score is below another's.
_LEAST_SKILL = 0.05  # Less is not worth acting on.
_USEFUL_SKILL = 0.15
_OBVIOUS_SKILL = 0.3  # This much needs no test of significance, which a few huge errors or few groups would fail.
_MUCH_WORSE = 1.5  # A ratio of scores, at unseen settings over tested ones.


class Grade(Enum):
    """How far to trust the model. The value is the heading of the verdict."""

    GOOD = "The model can be trusted for rows like these"
    CARE = "Use the model with care"
    UNKNOWN = "There is too little to judge the model by"
    POOR = "Do not rely on the model"


@dataclass
class Verdict:
    """The `facts` say how well `output` was predicted. The `cautions` say what is wrong, and what to do about it."""

    output: Name
    grade: Grade
    facts: list[str]
    cautions: list[str]
    prefers_gpr: bool


def verdict_on(
    cv: CrossValidation, name: Name, inputs: list[Name], new_settings: CrossValidation | None, drifts: list[Drift]
) -> Verdict:
    """The verdict on one output, given the `inputs` that matter to it and any further evidence."""
    study = cv.study
    if study.table[name].nunique() < 2:
        return Verdict(name, Grade.UNKNOWN, [], ["It has only one value, so there is nothing to learn."], False)
    if name not in cv.draws:
        return Verdict(name, Grade.UNKNOWN, [], ["None of its values could be held out and tested."], False)
    scores = cv.scores.loc[name]
    facts, count = _facts(cv, name), int(scores["rows"].iloc[0])
    if count < _FEWEST_VALUES:
        advice = (
            f"Only {count} values could be tested, so these figures may be far out. Collect {_FEWEST_VALUES} or more."
        )
        return Verdict(name, Grade.UNKNOWN, facts, [advice], False)

    has_learnt = _outperforms(cv, name, OURS, "baseline")
    prefers_gpr = "GPR" in scores.index and all(_outperforms(cv, name, "GPR", other) for other in (OURS, "baseline"))
    cautions = [_gpr_is_better(cv, name)] if prefers_gpr else []
    if not has_learnt:
        cautions.insert(0, _learnt_nothing(prefers_gpr))
    elif _skill(scores, OURS, "baseline") < _USEFUL_SKILL:
        cautions.append("The inputs tell it only a little. Look for something else to measure that may explain more.")
    cautions += _narrow_intervals(scores.loc[OURS])
    cautions += _few_groups(cv)
    if has_learnt and new_settings and name in new_settings.draws:
        fact, caution = _at_new_settings(cv, new_settings, name)
        facts.append(fact)
        cautions += caution
    if has_learnt and inputs:
        facts.append(f"It relies most on {listing(inputs[:3])}.")
    cautions += [_drifts(drift) for drift in drifts if drift.output == name]
    grade = Grade.POOR if not has_learnt else Grade.CARE if cautions else Grade.GOOD
    return Verdict(name, grade, facts, cautions, prefers_gpr)


def _skill(scores: pd.DataFrame, method: str, reference: str) -> float:
    own, other = scores.at[method, "score"], scores.at[reference, "score"]
    return 1 - own / other if other > 0 else 0.0


def _outperforms(cv: CrossValidation, name: Name, method: str, reference: str) -> bool:
    """Whether `method` scores better than `reference` by enough to matter, and significantly so in a paired t-test."""
    skill = _skill(cv.scores.loc[name], method, reference)
    units = cv.study.units[cv.draws[name][OURS].rows]
    differences = pd.Series(cv.losses(name, reference) - cv.losses(name, method)).groupby(units).mean()
    is_significant = differences.mean() > stats.t.ppf(0.95, len(differences) - 1) * differences.sem()
    return bool(skill >= _OBVIOUS_SKILL or (skill >= _LEAST_SKILL and is_significant))


def _facts(cv: CrossValidation, name: Name) -> list[str]:
    ours, baseline = cv.scores.loc[name].loc[OURS], cv.scores.loc[name].loc["baseline"]
    outcome, tested = cv.study.outcomes[name], f"On {ours['rows']:,.0f} values that it had not seen"
    if not isinstance(outcome, NumberOutcome):
        return [
            f"{tested}, its likeliest label was right {ours['labels right']:.0%} of the time. "
            f"Always guessing the commonest label is right {baseline['labels right']:.0%} of the time."
        ]
    facts = [
        f"{tested}, its prediction was typically off by {number(ours['mean error'], 2)}. "
        f"Always guessing the average is off by {number(baseline['mean error'], 2)}.",
        f"Its 90% intervals, which should hold nine values in ten, were about {number(ours['90% width'], 2)} wide "
        f"and held {ours['90% coverage']:.0%}.",
    ]
    for side, limit in (("below", outcome.floor), ("above", outcome.ceiling)):
        if np.isfinite(limit):
            facts.append(
                f"What it predicts {side} the limit of {exact(limit)} cannot be tested, "
                "so in the errors everything there counts as the limit."
            )
    return facts


def _learnt_nothing(prefers_gpr: bool) -> str:
    found = "It did not clearly beat the baseline, which ignores the inputs."
    advice = "Quote the average and spread of what you measured instead, or add rows or other inputs and try again."
    return found if prefers_gpr else f"{found} {advice}"


def _gpr_is_better(cv: CrossValidation, name: Name) -> str:
    scores = cv.scores.loc[name]
    found = (
        f"GPR is better here, by {_skill(scores, 'GPR', OURS):.0%} in score, and was typically off by "
        f"{number(scores.at['GPR', 'mean error'], 2)}. It is a Gaussian process, which suits smooth responses."
    )
    if gpr_takes(cv.study, name):
        return f"{found} Use morgan.GPR for this column, as the last section shows."
    return f"{found} Use morgan.GPR for this column, once you have put a value in place of each blank and range."


def _narrow_intervals(ours: pd.Series) -> list[str]:
    coverage, count = ours.get("90% coverage", np.nan), int(ours["rows"])
    if not round(coverage, 2) < _LEAST_COVERAGE:
        return []
    may_be_chance = stats.binom.cdf(round(coverage * count), count, LEVEL) > 0.05
    finding = "may be too narrow, though with so few values that could be chance" if may_be_chance else "are too narrow"
    return [f"Its intervals {finding}: {1 - coverage:.0%} of values fell outside them, not 10%. Allow a wider margin."]


def _few_groups(cv: CrossValidation) -> list[str]:
    count = len(np.unique(cv.study.units))
    return [f"There are only {count} groups, so a new one may well behave otherwise."] if count < _FEWEST_GROUPS else []


def _at_new_settings(cv: CrossValidation, new_settings: CrossValidation, name: Name) -> tuple[str, list[str]]:
    """A sentence on the settings that were left out whole, and a caution if they went badly."""
    tested, new = cv.scores.loc[name].loc[OURS], new_settings.scores.loc[name].loc[OURS]
    if cv.study.is_text(name):
        result = f"it was right {new['labels right']:.0%} of the time"
    else:
        result = f"it was off by {number(new['mean error'], 2)}, and its intervals held {new['90% coverage']:.0%}"
    is_worse = new["score"] > _MUCH_WORSE * tested["score"] or bool(_narrow_intervals(new))
    caution = "It does worse at new settings. Trust it for those that you have run, and test any other."
    fact = f"That is for repeats of settings already run. At settings left out whole, {result}."
    return fact, [caution] if is_worse else []


def _drifts(drift: Drift) -> str:
    change = f"{'rose' if drift.change > 0 else 'fell'} by about {number(abs(drift.change), 2)}"
    return (
        f"The errors show that {drift.output} drifts with {drift.date}: from {drift.first} to {drift.last} it "
        f"{change} more than the inputs explain. "
        "The model is not given dates, so it will do worse on later rows than it did here. "
        "Find the cause, or add the days since the start as a column of numbers."
    )
