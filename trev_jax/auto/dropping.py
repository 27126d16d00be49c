"""Taking the rows that the user dropped out of a diagnosis.

People drop the rows that look worst. Without those, the rest would look as if no label were wrong.
So the noise is read from all labels, and only then are the dropped rows left out.
"""

from dataclasses import replace

import numpy as np

from trev_jax.core.diagnosis import Diagnosis, Estimate
from trev_jax.noise.issues import SUGGESTION


def without_dropped(diagnosis: Diagnosis) -> Diagnosis:
    """The diagnosis as it is for the rows that are left."""
    annotations = diagnosis.annotations
    if not (dropped := annotations.dropped).any():
        return diagnosis
    labelled, known = annotations.labelled, annotations.gold.known | annotations.gold.classless
    wrong = np.where(dropped & labelled, 1 - diagnosis.label_quality, 0)
    expected, certain = wrong.sum(), wrong[known].sum()

    def of_rest(share: float, wrong_dropped: float) -> float:
        left = (labelled & ~dropped).sum()
        return float(np.clip((share * labelled.sum() - wrong_dropped) / left, 0, 1))

    interval, allowed = diagnosis.wrong_share_interval, diagnosis.wrong_share_range
    if interval:
        # An audit says nothing of how many of the unchecked dropped labels were wrong.
        most = certain + (dropped & labelled & ~known).sum()
        allowed = interval = of_rest(interval[0], most), of_rest(interval[1], certain)
    elif allowed:
        allowed = of_rest(allowed[0], expected), of_rest(allowed[1], expected)
    share = Estimate(of_rest(diagnosis.wrong_share, expected), interval)

    issues = diagnosis.label_issues.copy()
    issues["given_label"] = issues["given_label"].astype(object).mask(dropped, None)
    issues.loc[dropped, SUGGESTION] = issues.loc[dropped, "predicted_label"]
    issues.loc[dropped, ["label_quality", "is_label_issue"]] = np.nan, False
    if voted := diagnosis.consensus:
        items = voted.labels.astype({"label": object, "majority_label": object})
        items.loc[dropped, ["label", "label_quality", "majority_label"]] = None, np.nan, None
        items.loc[dropped, "votes"] = 0
        voted = replace(voted, labels=items)
    return replace(
        diagnosis,
        label_issues=issues,
        estimates={**diagnosis.estimates, "wrong_share": share},
        wrong_share_range=allowed,
        consensus=voted,
    )
