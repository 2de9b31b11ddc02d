"""The methods text for a study's statistics."""

from intraop.datamodel.settings.base import Protocol
from intraop.datamodel.settings.design import DesignSettings
from intraop.stats.permutation import MAX_EXACT_PAIRS, MAX_EXACT_SPLITS, RANDOM_DRAWS


def stats_methods(settings: DesignSettings, protocol: Protocol) -> str:
    """One Markdown paragraph on the tests and models of a study that compares conditions."""
    reference = f" ({settings.reference})" if settings.reference else ""
    if settings.paired:
        test = (
            f"sign-flip permutation test of the mean paired difference (exact up to "
            f"{MAX_EXACT_PAIRS} pairs, otherwise from {RANDOM_DRAWS:,} seeded draws). A pair that "
            "lacked a value was left out of that test. The effect size is Cohen's dz"
        )
        intercepts = "pair" if protocol == "published" else "pair and operation"
    else:
        test = (
            f"two-sample permutation test of the difference in means (exact up to "
            f"{MAX_EXACT_SPLITS:,} splits, otherwise from {RANDOM_DRAWS:,} seeded draws). The "
            "effect size is Cohen's d with the pooled standard deviation"
        )
        intercepts = "operation"
    sentences = [
        f"For each metric and phase, each condition was compared with the reference{reference} by "
        f"a two-sided {test}, and 95% confidence intervals were found by inverting the test.",
        "P values are given uncorrected and with Holm's correction over the phases of each metric "
        "and condition.",
    ]
    if settings.primary:
        outcomes = "; ".join(
            f"{outcome.metric} in {outcome.phase}" if outcome.phase else outcome.metric
            for outcome in settings.primary
        )
        sentences.append(
            f"The declared primary outcomes ({outcomes}) were corrected as one family by Holm's "
            "method."
        )
    sentences.append(
        "As a secondary analysis, a linear mixed model was fitted to each metric by restricted "
        "maximum likelihood, with fixed effects of condition, phase, their interaction and order, "
        f"and random intercepts for {intercepts}. Terms that the data could not support were left "
        "out; the table of models gives each formula. Type III tests and contrasts of marginal "
        "means use Satterthwaite's degrees of freedom."
    )
    return " ".join(sentences)
