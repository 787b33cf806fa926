"""The trial of the sign `basal-slice`: how much the LV's EF rests on the last slice at the base.

Its form and weight are chosen on one run, and then tried on the others.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

import acdc_score

_CHOSEN_ON, _FORMS, _WEIGHTS = "unet-mid", ("ED", "ES", "both", "largest"), (0.003, 0.01, 0.03)


def _patients(run: Path, reference: Path) -> pd.DataFrame:
    """Each one's other signs, its error of EF, and the points by which losing the slice would move its EF."""
    tables = acdc_score.score(run, reference, analyze=True, subset=True).tables
    drawn = tables["slices"].query("structure == 'LV' and volume_ml > 0").sort_values("slice")
    by_phase = drawn.groupby(["patient", "phase"]).volume_ml
    whole, basal = by_phase.sum().unstack(), by_phase.first().unstack()  # ACDC's stacks start at the base
    moved = {
        form: 100 * ((whole.ES - es * basal.ES) / (whole.ED - ed * basal.ED) - whole.ES / whole.ED).abs()
        for form, (ed, es) in zip(_FORMS, ((1, 0), (0, 1), (1, 1)), strict=False)
    }
    efs = tables["patients"].query("measure == 'lv_ef'").set_index("patient")
    signs = -np.log1p(-tables["review"].set_index("patient").risk)
    shipped = acdc_score.measure(run).tables["signs"].query("sign == 'basal-slice'").set_index("patient").risk
    signs = signs.sub(shipped, fill_value=0)
    patients = pd.DataFrame({**moved, "signs": signs, "error": (efs.value - efs.reference).abs()}).fillna(0)
    return patients.assign(largest=patients[["ED", "ES"]].max(axis=1))


def _spearman(patients: pd.DataFrame, form: str, weight: float) -> float:
    return (patients.signs + weight * patients[form]).corr(patients.error, "spearman")


def print_basal_slice(data: Path) -> None:
    runs = {run.name: _patients(run, data / "acdc/testing") for run in sorted(data.glob("runs/unet-*"))}
    runs["modelmix"] = _patients(data / "third-party/modelmix", data / "acdc/training")
    form, weight = max(
        itertools.product(_FORMS, _WEIGHTS), key=lambda each: _spearman(runs[_CHOSEN_ON], *each)
    )
    print(f"Chosen on {_CHOSEN_ON}: {form}, {weight} per point. Spearman without and with it:")
    for name, patients in runs.items():
        alone = patients[list(_FORMS)].corrwith(patients.error, method="spearman").round(2).to_dict()
        print(name, *(round(_spearman(patients, form, each), 2) for each in (0, weight)), "alone:", alone)
