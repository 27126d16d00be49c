"""`report.html`: one self-contained page."""

import pandas as pd

from trev_jax.report.findings import Findings


def render(findings: Findings) -> str:
    """The page's HTML."""
    names = list(findings.classes)
    return pd.DataFrame(findings.transition, names, names).to_html(max_rows=30, max_cols=30)
