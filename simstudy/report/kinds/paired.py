"""Word and draw a `paired` entry."""

from dataclasses import replace

from simstudy.analysis.estimates import Estimates
from simstudy.analysis.kinds import paired
from simstudy.report.display import Labels, Shown
from simstudy.report.kinds.base import Kind


class Paired(paired.Paired, Kind):
    def subject(self, labels: Labels) -> str:
        return f"{self.titled('Paired comparison', labels)} with {labels(self.baseline, 'method')}"

    def note(self, measure: str, labels: Labels) -> str:
        test = "exact sign" if self.test == "exact" else "z"
        output, baseline = self.named(labels), labels(self.baseline, "method")
        if self.is_single and measure == "difference":
            return f"The difference is {output} less that of {baseline}."
        return {
            "win_rate": f"The win rate is the share of replicates in which {output} is "
            f"{self.better} than under {baseline}, with a tie as half.",
            "p_value": f"p is from the two-sided {test} test.",
            "difference": f"The difference is the mean of {output} less that of {baseline}.",
        }.get(measure, "")

    def axis(self, title: str, labels: Labels) -> str:
        measure, per_cent, _ = title.partition(", %")
        against = f"{measure} against {labels(self.baseline, 'method')}{per_cent}"
        return super().axis(against, labels) if self.quantity else against

    def shown(self, measure: str, estimates: Estimates[Kind], labels: Labels) -> Shown:
        return replace(super().shown(measure, estimates, labels), nominal_label="As often as not")
