"""The results of an assessment, which `assessment.py` computes and `page.py` presents."""

from dataclasses import dataclass

import pandas as pd

from morgan.analysis.cross_validation import CrossValidation
from morgan.analysis.design import Design
from morgan.masked.model import MaskedMORGAN


@dataclass(repr=False, eq=False)
class AssessmentResults:
    """The data of an `Assessment`, which documents `model`, `scores`, `importance` and `effects`.

    Attributes:
        cross_validation: The cross-validation on rows held out at random.
        design: The design of the experiment, if the table has one.
        new_settings: A second cross-validation that holds out whole settings of that design, if one was needed.
        fit_warnings: The warnings from fitting `model`.
    """

    model: MaskedMORGAN
    scores: pd.DataFrame
    importance: pd.DataFrame
    effects: pd.DataFrame
    cross_validation: CrossValidation
    design: Design | None
    new_settings: CrossValidation | None
    fit_warnings: list[str]
