"""Every check that runs before learning. To run another, add it to `CHECKS`."""

from collections.abc import Callable

from trev_jax.checks import outliers, withholding
from trev_jax.checks.inspection import Finding, Inspection
from trev_jax.features.featurisers import Options
from trev_jax.util.memo import Memo

_STEP = "checked"


def _copies(inspection: Inspection) -> Finding:
    copies = inspection.copies
    return Finding(copies.notes(inspection.dataset.groups), copies.columns())


CHECKS: dict[str, Callable[[Inspection], Finding]] = {
    "copies": _copies,
    "leakage": withholding.decide,
    "outliers": outliers.check,
}


def run(
    inspection: Inspection, options: Options, memo: Memo | None = None
) -> tuple[Inspection, Finding]:
    """The data without the withheld columns, and all findings as one.

    Args:
      inspection: The data.
      options: Those that the features were made with.
      memo: May hold the findings of an earlier round. Its key covers the data and the settings.
    """
    if memo and (kept := memo.get(_STEP)):
        finding = Finding.restored(kept)
        if finding.withheld:
            inspection = withholding.without(list(finding.withheld), inspection, options)
        return inspection, finding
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
    groups = inspection.copies.merged(inspection.dataset.groups)
    whole = Finding(notes, columns, withheld, novelty, groups)
    if memo:
        memo.put(_STEP, whole.stored())
    return inspection, whole
