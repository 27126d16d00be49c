"""Every check that runs before learning. To run another, add it to `CHECKS`."""

from collections.abc import Callable

from trev_jax.checks import outliers, withholding
from trev_jax.checks.inspection import Finding, Inspection
from trev_jax.features.featurisers import Options


def _copies(inspection: Inspection) -> Finding:
    copies = inspection.copies
    return Finding(copies.notes(inspection.dataset.groups), copies.columns())


CHECKS: dict[str, Callable[[Inspection], Finding]] = {
    "copies": _copies,
    "leakage": withholding.decide,
    "outliers": outliers.check,
}


def run(inspection: Inspection, options: Options) -> tuple[Inspection, Finding]:
    """The data without the withheld columns, and all findings as one.

    `options` are those that the features were made with.
    """
    findings = [check(inspection) for check in CHECKS.values()]
    if withheld := [name for finding in findings for name in finding.withheld]:
        # The other checks must see what the learner will.
        inspection = withholding.without(withheld, inspection, options)
        findings = [
            finding if finding.withheld else check(inspection)
            for check, finding in zip(CHECKS.values(), findings, strict=True)
        ]
    notes = [note for finding in findings for note in finding.notes]
    columns = {name: column for finding in findings for name, column in finding.columns.items()}
    novelty = next((finding.novelty for finding in findings if finding.novelty), None)
    return inspection, Finding(notes, columns, withheld, novelty)
