"""Scores one submission, and keeps apart what may be public and what may not."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score import pipeline
from acdc_score.checks.catalogue import CHECKS
from acdc_score.core.findings import Finding, Problem, in_order, passes
from acdc_score.core.keys import ALL, HEART
from acdc_score.core.labels import Piece
from acdc_score.core.metrics import GeometricMean
from acdc_score.core.table import Table
from acdc_score.diagnosis.files import diagnosis_files
from acdc_score.diagnosis.job import diagnose_sources
from acdc_score.hosting import attempts
from acdc_score.options.parsing import Options
from acdc_score.pairing.planning import Plan
from acdc_score.pipeline.workplace import Workplace
from acdc_score.report.flat import Figure, flat_figures, flat_key
from acdc_score.report.tables.causes import stray_hint
from acdc_score.report.tables.leaderboard import ranked_on
from acdc_score.report.wording import number
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import ClinicalRow, GeometricRow
from acdc_score.structs import replace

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
    "missing-case": "a patient has no line",
    "duplicate-case": "a patient has several lines",
    "unknown-label": "it names a class that this challenge does not have",
    "no-cases": "it names none of the patients",
    "unexpected-case": "it names a patient that this challenge does not have",
}
_IF_REFUSED = {"missing-case": "Add its prediction.", "empty-structure": "Check the model and label values."}
_TO_CHECK = "Run `acdc-score check` before you send it again."
_LEAST_ROWS, _NOTABLE_MM, _ENOUGH_PEOPLE = 5, 1, 50


class Judgement(NamedTuple):
    """What `host` has found. All but `private` may be shown to the participant."""

    findings: list[Finding]
    private: dict[str, Outcome]  # by subfolder
    ok: bool = False
    figures: Sequence[Figure] = ()  # none unless the submission is accepted
    sentences: Sequence[str] = ()  # what is ranked, and what to mend


def judge(plan: Plan, reference_path: Path, options: Options, shows_clinical: bool) -> Judgement:
    """Scores the plan's one run, and its diagnoses if it has any."""
    ((name, source),), patients = plan.sources.items(), plan.roster.patients
    scored, resolution = pipeline.score(
        plan, options, Workplace(options.work.jobs), checks=(attempts.SIZE, *CHECKS, attempts.PLACE)
    )
    findings = list(_public([finding for finding in resolution.findings if finding.run], plan))
    private, figures = {"": scored}, list(_means_over_all_patients(scored, name, shows_clinical))
    if all(patient.group for patient in patients.values()) and diagnosis_files(source, patients):
        private["diagnosis"] = diagnosed = diagnose_sources({name: source}, reference_path, options)
        findings += map(_without_classes, diagnosed.findings)
        figures += flat_figures(diagnosed.files.tables, name)
    findings = in_order(findings, options.reading.ignore)
    is_accepted = passes(findings, options.gates.strict)
    findings = [_for_the_uploader(finding, is_accepted) for finding in findings]
    if not is_accepted:
        return Judgement(findings, private)
    figures = [_rounded(figure, figure.value) for figure in figures]
    sentences = list(_feedback(scored, plan, options, {figure.key: figure for figure in figures}))
    return Judgement(findings, private, True, figures, sentences)


def _for_the_uploader(finding: Finding, is_accepted: bool) -> Finding:
    """The usual advice tells what a case scores, or names an option that is the organiser's."""
    advice = (
        finding.problem.what_to_do
        if is_accepted
        else _IF_REFUSED.get(finding.code, finding.problem.what_to_do)
    )
    sentences = re.split(
        r"(?<=\.) ", re.sub(r",? or (?:(?!\. )[^`])* --(?:(?!\. ).)*(?=\.( |$))", "", advice)
    )
    advice = " ".join(
        each for each in sentences if "acdc-score" in each or not re.search(r"(^| )--[a-z]", each)
    )
    return replace(finding, problem=finding.problem.reworded(advice="{to_do}", to_do=advice or _TO_CHECK))


def _rounded(figure: Figure, value: float) -> Figure:
    return figure._replace(value=round(value, figure.decimals) + 0.0)


def _text(figure: Figure) -> str:
    return number(figure.value, max(figure.decimals, 0))


def n_hidden_digits(n_people: int) -> int:
    """So that the last public digit of a mean says no more of one person than it does among 50."""
    return max(0, math.ceil(math.log10(_ENOUGH_PEOPLE / max(n_people, 1))))


def _feedback(scored: Outcome, plan: Plan, options: Options, public: Mapping[str, Figure]) -> Iterator[str]:
    """Sentences for the participant. Each figure is public already, or is the HD without stray voxels."""
    yield f"Submissions are ranked on {ranked_on(scored)}, over all structures and cases."
    cleaned = None
    if any(stray_hint(scored)) and not plan.reading.keep_largest:
        reading = replace(plan.reading, keep_largest=Piece.HEART)
        cleaned, _ = pipeline.score(replace(plan, reading=reading), options, Workplace(options.work.jobs))
    for run in scored.ranked_runs:
        where = f" in {run.view}" if run.view else ""
        if cleaned and (hd := public.get(flat_key(run.view, "hd_mm"))):
            without = _rounded(hd, cleaned.mean(run, "hd_mm"))
            if hd.value - without.value >= _NOTABLE_MM:
                yield (
                    f"Stray voxels raise your HD{where} from {_text(without)} to {_text(hd)} mm; "
                    "keep the largest piece."
                )
        keys = {name: flat_key(run.view, f"dice_{name.lower()}") for name in plan.dataset.structures}
        dice = {name: public[key] for name, key in keys.items() if key in public}
        if len({figure.value for figure in dice.values()}) > 1:
            weakest = min(dice, key=lambda name: dice[name].value)
            yield f"Your weakest structure{where} is the {weakest}, with Dice {_text(dice[weakest])}."


def _public(findings: Sequence[Finding], plan: Plan) -> Iterator[Finding]:
    """What a participant may know of the findings. Problems are made anew from facts that are no secret."""
    for code, advice in _DOUBTS.items():
        doubts = [finding for finding in findings if finding.code == code]
        for change, _ in Counter(doubt.problem.facts.get("change") for doubt in doubts).most_common(1):
            fit = "would fit far better with {change}" if change else "allow two readings"
            facts = {
                "change": str(change).replace("its labels", "their labels"),
                "labels": str(plan.reading.run_labels),
            }
            yield Problem(code, "One or more maps " + fit, f"{advice} {_TO_CHECK}", **facts).at(doubts[0].run)
    for finding in findings:
        if finding.problem.facts.get("rests_on_labels"):
            yield finding.problem.at(finding.run)
        elif finding.code not in (*_DOUBTS, "empty-structure", "equals-reference"):
            yield finding
        # That a patient has a scar is a secret. That it has an LV is none.
        elif finding.code == "empty-structure" and set(plan.dataset.structures) <= set(HEART):
            lacking = finding.problem.facts["structures"]
            yield replace(finding, problem=Problem(finding.code, "It has no {lacking}", lacking=lacking))


def _means_over_all_patients(scored: Outcome, run: str, shows_clinical: bool) -> Iterator[Figure]:
    """The public figures. One over only some patients, such as those with a weight, could expose one."""
    geometric, clinical, shown = [], [], (*scored.ranked_metrics, *scored.display.also)
    hidden: dict[str, int] = {}
    for cohort in scored.cohorts:
        for row in scored.rows("geometric", cohort.runs):
            n_rows = cohort.n_patients * (len(cohort.structures) if row.structure == ALL else 1)
            # Where a structure is sometimes absent, its mean must still be over several rows.
            is_over_all = row.n + row.n_absent >= n_rows and (not row.n_absent or row.n >= _LEAST_ROWS)
            if row.metric in shown and is_over_all:
                geometric.append(row)
                key = flat_key(row.run.view, GeometricMean(row.metric, row.structure, row.phase).column)
                hidden[key] = 0 if shows_clinical else n_hidden_digits(min(cohort.n_people, row.n))
        if shows_clinical:
            clinical += [row for row in scored.rows("clinical", cohort.runs) if row.n == cohort.n_patients]
    tables = {"geometric": Table.of(GeometricRow, geometric), "clinical": Table.of(ClinicalRow, clinical)}
    figures = flat_figures(replace(scored, tables=tables).files.tables, run)
    figures = (figure for figure in figures if not figure.key.endswith("n_failed"))
    return (figure._replace(decimals=figure.decimals - hidden.get(figure.key, 0)) for figure in figures)


def _without_classes(finding: Finding) -> Finding:
    seen = _ON_DIAGNOSES.get(finding.code, "it cannot be read, or the submission has several")
    advice = "Give one file, with a line such as 'NAME CLASS' for each patient, or leave it out."
    return replace(finding, problem=Problem(finding.code, "The diagnosis file: " + seen, advice))
