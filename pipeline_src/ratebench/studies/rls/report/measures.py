"""How each metric is named and written, and which of two scores is the better."""

from dataclasses import dataclass

import pandas as pd

from ratebench.report.figures import scores
from ratebench.studies.rls.ties import are_tied


@dataclass(frozen=True)
class Measure:
    name: str
    rises: bool
    """Whether a higher score is the better one."""
    is_share: bool
    """Whether the score is a share: written in per cent, and its differences in points."""

    @property
    def points(self) -> float:
        return 100.0 if self.is_share else 1.0

    def text(self, value: float) -> str:
        return scores.score(self._written_as, value)

    def with_error(self, value: float, error: float) -> str:
        return scores.with_error(self._written_as, value, error)

    def leaders(self, summary: pd.DataFrame) -> pd.DataFrame:
        """The rows with the best score: several, if they tie."""
        best = summary.score.max() if self.rises else summary.score.min()
        return summary[are_tied(summary.score.to_numpy(), best)]

    @property
    def _written_as(self) -> str:
        return "accuracy" if self.is_share else "rmse"


MEASURES = {
    "rmse": Measure("RMSE", rises=False, is_share=False),
    "error_rate": Measure("error rate", rises=False, is_share=True),
    "accuracy": Measure("accuracy", rises=True, is_share=True),
    "balanced_accuracy": Measure("balanced accuracy", rises=True, is_share=True),
    "auc": Measure("AUC", rises=True, is_share=False),
}
