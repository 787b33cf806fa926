"""Scores one submission, and keeps apart what may be public and what may not."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from acdc_score import pipeline
from acdc_score.checks.catalogue import CHECKS
from acdc_score.core.findings import Finding, Problem, findings_in, in_order, passes
from acdc_score.core.keys import ALL, HEART
from acdc_score.core.metrics import METRICS
from acdc_score.core.table import Table
from acdc_score.diagnosis.files import diagnosis_files
from acdc_score.diagnosis.job import diagnose_sources
from acdc_score.hosting import attempts
from acdc_score.options.parsing import Options
from acdc_score.options.steps import Piece
from acdc_score.pairing.planning import Plan
from acdc_score.report.flat import Figure, flat_figures
from acdc_score.report.tables.causes import stray_hint
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import ClinicalRow, GeometricRow

# These rest on the reference's labels. So they are told of the run as a whole, with no case and no figure.
_DOUBTS = {
    "looks-flipped": "Save each map as its image lies, with the image's header.",
    "labels-look-swapped": "Save each map with the challenge's label values, {labels}.",
    "phases-look-swapped": "Name each file after the phase that it shows.",
    "unclear-frames": "Predict the ED and the ES frame, and name the files _ED and _ES.",
    "unclear-position": "Save each map on its image's grid, with the image's header.",
    "unclear-resampling": "Save each map on its image's grid, with the image's header.",
}
# The usual messages of `diagnosis` quote the reference's classes.
_ON_DIAGNOSES = {
    "missing-case": "A patient has no line",
    "duplicate-case": "A patient has several lines",
    "unknown-label": "It names a class that this challenge does not have",
    "no-cases": "It names none of the patients",
    "unexpected-case": "It names a patient that this challenge does not have",
    "prediction-ignored": "A prediction is not the most probable class, which is what counts",
}
_IF_REFUSED = {"missing-case": "Add its prediction.", "empty-structure": "Check the model and label values."}
_LEAST_ROWS, _NOTABLE_MM = 5, 1


@dataclass
class Judgement:
    findings: list[Finding]  # public
    figures: list[Figure] = field(default_factory=list)  # public; none unless the submission is accepted
    private: dict[str, Outcome] = field(default_factory=dict)  # by subfolder
    ok: bool = False
    sentences: list[str] = field(default_factory=list)  # public: what is ranked, and what to mend


def judge(plan: Plan, reference_path: Path, options: Options, shows_clinical: bool) -> Judgement:
    ((name, source),), patients = plan.sources.items(), plan.reference.patients
    scored, resolution = pipeline.score(plan, options, checks=(attempts.SIZE, *CHECKS, attempts.PLACE))
    cures = {code: changes for (_, code), changes in resolution.cures.items()}
    told = (_public(finding, plan, cures) for finding in resolution.findings if finding.run)
    judgement = Judgement(list(filter(None, told)), private={"": scored})
    figures = list(_means_over_all_patients(scored, name, shows_clinical))
    if all(patient.group for patient in patients.values()) and diagnosis_files(source, patients):
        judgement.private["diagnosis"] = diagnosed = diagnose_sources({name: source}, reference_path, options)
        judgement.findings += map(_without_classes, findings_in(diagnosed.results.tables["findings"]))
        figures += flat_figures(diagnosed.results.tables, name)
    judgement.findings = in_order(judgement.findings, options.reading.ignore)
    judgement.ok = passes(judgement.findings, options.gates.strict)
    if judgement.ok:
        judgement.figures = [
            figure._replace(value=round(figure.value, figure.decimals) + 0.0) for figure in figures
        ]
        judgement.sentences = list(
            _feedback(scored, plan, options, {each.key: each.value for each in figures})
        )
    else:
        judgement.findings = list(map(_without_a_score, judgement.findings))
    return judgement


def _without_a_score(finding: Finding) -> Finding:
    """The usual advice tells what a case scores, or names an option that is the organiser's."""
    advice = _IF_REFUSED.get(finding.code)
    return finding._replace(message=f"{finding.message.partition('. ')[0]}. {advice}") if advice else finding


def _feedback(scored: Outcome, plan: Plan, options: Options, public: Mapping[str, float]) -> Iterator[str]:
    """Each figure in it is public already, or is what the submission would get without its strays."""
    titles = " and ".join(METRICS[name].heading for name in scored.ranked_metrics)
    yield f"Submissions are ranked on {titles}, over all structures and cases."
    if "hd_mm" in public and any(stray_hint(scored)) and not plan.reading.keep_largest:
        (run,), reading = plan.sources, replace(plan.reading, keep_largest=Piece.HEART)
        cleaned_mm = pipeline.score(replace(plan, reading=reading), options)[0].mean(run, "hd_mm")
        if public["hd_mm"] - cleaned_mm >= _NOTABLE_MM:
            yield (
                f"Stray voxels raise your HD from {cleaned_mm:.1f} to {public['hd_mm']:.1f} mm; keep "
                "the largest piece."
            )
    dice = {
        name: public[key] for name in plan.dataset.structures if (key := f"dice_{name.lower()}") in public
    }
    if len({round(value, 3) for value in dice.values()}) > 1:
        weakest = min(dice, key=dice.__getitem__)
        yield f"Your weakest structure is the {weakest}, with Dice {dice[weakest]:.3f}."


def _public(finding: Finding, plan: Plan, cures: Mapping[str, Counter[str]]) -> Finding | None:
    """What a participant may know of a finding."""
    if finding.code in _DOUBTS:
        ((change, _),) = cures.get(finding.code, Counter([""])).most_common(1)
        seen = (
            f"Maps of the run would fit far better with {change}"
            if change
            else "Maps of the run allow two readings"
        )
        return Problem(finding.code, seen, _DOUBTS[finding.code].format(labels=plan.reading.run_labels)).at(
            finding.run
        )
    if finding.message.startswith(attempts.MISSES):
        return finding._replace(patient="", phase="", file="")
    # That a patient has a scar is a secret. That it has an LV is none.
    if finding.code == "empty-structure" and set(plan.dataset.structures) <= set(HEART):
        return finding._replace(message=finding.message.replace(", which the reference has", ""))
    return None if finding.code in ("empty-structure", "equals-reference") else finding


def _means_over_all_patients(scored: Outcome, run: str, shows_clinical: bool) -> Iterator[Figure]:
    """A figure over only some patients, such as those with a known weight, could be about one alone."""
    for cohort in scored.cohorts:
        tables, shown = scored.results.tables, (*scored.ranked_metrics, *scored.display.also)
        n_rows = dict.fromkeys(cohort.structures, cohort.n_patients) | {
            ALL: cohort.n_patients * len(cohort.structures)
        }
        # Where a structure is sometimes absent, its mean must still be over several rows.
        geometric = [
            row
            for row in tables["geometric"].rows
            if row.metric in shown
            and row.n + row.n_absent >= n_rows[row.structure]
            and (not row.n_absent or row.n >= _LEAST_ROWS)
        ]
        clinical = [row for row in tables["clinical"].rows if row.n == cohort.n_patients and shows_clinical]
        public = {"geometric": Table.of(GeometricRow, geometric), "clinical": Table.of(ClinicalRow, clinical)}
        yield from (figure for figure in flat_figures(public, run) if figure.key != "n_failed")


def _without_classes(finding: Finding) -> Finding:
    seen = _ON_DIAGNOSES.get(finding.code, "It cannot be read, or the submission has several")
    advice = "Give one file, with a line such as 'NAME CLASS' for each patient, or leave it out."
    return finding._replace(message=f"The diagnosis file: {seen[0].lower()}{seen[1:]}. {advice}")
