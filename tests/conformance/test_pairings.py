"""Every form, on either side and in every command, gives the measures that were worked out by hand."""

import itertools
import math

import pytest
from conformance.cohort import AFFECTED, COHORTS, SPACING_MM, SUBJECTS, measures_of
from conformance.forms import FORMS

import acdc_score

TRUE = measures_of(COHORTS["reference"])
FAULTS = ("lost-map", "lost-subject", "empty-lv")


def make_sense(run, reference):
    if FORMS[run].needs_position and not FORMS[reference].has_position:
        return False
    if FORMS[reference].is_cropped and not FORMS[run].has_position:
        return False
    return run != "views" or reference in ("views", "table")


def can_have(form, cohort):
    """No file can lose one phase of two. A table's 0 is refused, as it often stands for a blank."""
    return (cohort, form) != ("empty-lv", "table") and not (
        cohort == "lost-map" and FORMS[form].holds_both_phases
    )


PAIRINGS = [("run", *pair) for pair in itertools.product(FORMS, repeat=2) if make_sense(*pair)]
# Each form meets every fault beside label maps and beside a table.
WITH_FAULTS = [
    (fault, run, reference)
    for fault, (_, run, reference) in itertools.product(FAULTS, PAIRINGS)
    if can_have(run, fault) and reference in ("table", "views" if run == "views" else "nifti")
]


def options_for(run, reference):
    measured = run if reference in ("table", None) else reference
    options = {} if FORMS[measured].has_spacing else {"spacing": ",".join(map(str, SPACING_MM))}
    return options | ({"view": "SA"} if reference == "views" and run not in ("views", "table") else {})


def column(results, name):
    """Of patients.csv, by subject and measure."""
    rows = results.tables["patients"]
    return dict(zip(zip(rows.patient.str[:10], rows.measure, strict=True), rows[name], strict=True))


def with_values(measures):
    return {place: value for place, value in measures.items() if not math.isnan(value)}


def close_to(measures):
    return pytest.approx(measures, rel=1e-6, nan_ok=True)


def assert_scored(results, cohort):
    expected = measures_of(COHORTS[cohort])
    assert column(results, "value") == close_to(expected)
    assert column(results, "reference") == close_to(TRUE)
    failed = {place for place, value in expected.items() if math.isnan(value)}
    if cohort == "empty-lv":
        failed = {(AFFECTED, name) for name in ("lv_esv", "lv_sv", "lv_ef")}
    assert {place for place, status in column(results, "status").items() if status == "failed"} == failed
    for row in results.clinical.itertuples():
        places = [(subject, row.measure) for subject in SUBJECTS]
        errors = [TRUE[place] - expected[place] for place in places if not math.isnan(expected[place])]
        assert row.n == len(errors)
        assert row.n_failed == len(failed.intersection(places))
        assert row.bias == pytest.approx(sum(errors) / len(errors), abs=1e-4)


@pytest.mark.parametrize(("cohort", "run", "reference"), PAIRINGS + WITH_FAULTS)
def test_score_and_compare(cli, saved, cohort, run, reference):
    paths = saved(cohort, run), saved("reference", reference)
    results = acdc_score.score(*paths, resamples=20, **options_for(run, reference))
    assert_scored(results, cohort)
    if cohort == "run":
        assert list(results.findings.message) == []
    results.save("saved")
    cli("compare", "saved", "--resamples", 20, "-o", "compared")
    assert_scored(acdc_score.load_results("compared"), cohort)


@pytest.mark.parametrize(
    ("cohort", "form"),
    [pair for pair in itertools.product(("run", "lost-map", "empty-lv"), FORMS) if can_have(*pair[::-1])],
)
def test_measure(saved, cohort, form):
    expected = measures_of(COHORTS[cohort])
    if cohort == "empty-lv":  # nothing shows that 0 ml is wrong, and nothing that it is right
        expected |= {(AFFECTED, name): math.nan for name in ("lv_esv", "lv_sv", "lv_ef")}
    results = acdc_score.measure(saved(cohort, form), **options_for(form, None))
    assert column(results, "value") == close_to(expected)


@pytest.mark.parametrize(("cohort", "second", "first"), PAIRINGS[::3] + WITH_FAULTS[::3])
def test_agreement(cli, saved, cohort, second, first):
    """Readers are compared on what both have."""
    options = (f"--{name}={value}" for name, value in options_for(second, first).items())
    cli("agreement", saved("reference", first), saved(cohort, second), *options, "-o", "agreed")
    results = acdc_score.load_results("agreed")
    expected = with_values(measures_of(COHORTS[cohort]))
    assert with_values(column(results, "value_b")) == close_to(expected)
    assert {place: column(results, "value_a")[place] for place in expected} == close_to(
        {place: TRUE[place] for place in expected}
    )


@pytest.mark.parametrize("cohort", ["run", "lost-map", "empty-lv"])
@pytest.mark.parametrize(
    "reference", [form for form in FORMS if form != "table" and make_sense("arrays", form)]
)
def test_a_scorer_with_the_reference_on_disk(saved, cohort, reference):
    scorer = acdc_score.Scorer(saved("reference", reference), **options_for("arrays", reference))
    for (subject, phase), heart in COHORTS[cohort].items():
        scorer.add(heart.labels(), patient=subject, phase=phase)
    assert_scored(scorer.results(), cohort)


@pytest.mark.parametrize("cohort", ["run", "empty-lv"])
def test_a_scorer_of_arrays(cohort):
    scorer = acdc_score.Scorer(spacing=SPACING_MM)
    for (subject, phase), heart in COHORTS[cohort].items():
        scorer.add(
            heart.labels(), COHORTS["reference"][subject, phase].labels(), patient=subject, phase=phase
        )
    assert_scored(scorer.results(), cohort)
