"""`diagnosis`: predicted classes against true ones."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from acdc_score.core.findings import Finding, Note, Problem, Refusal, in_order
from acdc_score.core.keys import REFERENCE, RunKey, Scan
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.table import tables_of
from acdc_score.core.text import encodable, first_few
from acdc_score.datasets.acdc import TEST_SET
from acdc_score.diagnosis.files import read_labels, read_predictions
from acdc_score.diagnosis.matching import Matcher, aggregate, n_against_probabilities
from acdc_score.diagnosis.model import Answers, Contest, LabelLine, Predictions, class_name
from acdc_score.diagnosis.tables import TABLES, EstimatedContest
from acdc_score.diagnosis.truth import classes_in_order, in_row_order, levels_of, signature_of_labels
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.sources import Source, holds_files, list_source
from acdc_score.formats.tables.patient_list import read_patient_list
from acdc_score.formats.tables.sheets import SheetError
from acdc_score.options.parsing import Options
from acdc_score.options.steps import Aggregation, AnalysisOptions, CaseOptions
from acdc_score.pairing.arguments import PathLike, RunPaths, existing, named_runs, require_rival, run_name_of
from acdc_score.pairing.choosing import choose_patients
from acdc_score.pairing.reference import read_groups
from acdc_score.results.files import describe
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.results.runs import Groupings
from acdc_score.summary.groupings import choose_groupings
from acdc_score.version import DIAGNOSIS


def diagnose(predictions: RunPaths, reference_path: PathLike, options: Options) -> Outcome:
    """The `diagnosis` command: scores the class labels at these paths."""
    runs = named_runs(predictions, run_name_of)
    if methods := [run.method for run in runs.values() if run.method]:
        raise UsageError(
            f"Two runs would be named {methods[0]!r}: diagnosis scores runs, not methods. Give each a name."
        )
    sources = {name: list_source(run.path) for name, run in runs.items()}
    return diagnose_sources(sources, reference_path, options)


def diagnose_sources(sources: Mapping[str, Source], reference_path: PathLike, options: Options) -> Outcome:
    """Scores the class labels of runs whose files have been listed, as `host` has them."""
    require_rival(list(sources), options.statistics.against)
    all_lines = _reference_lines(existing(reference_path), options.classes.order)
    known = Patients.of(Patient(line.patient) for line in all_lines)
    files, findings = _read_runs(sources, known, has_units=bool(all_lines[0].unit))
    named = {class_name(name) for file in files.values() for name in file.classes}
    named |= {class_name(line.label) for file in files.values() for line in file.lines}
    classes = classes_in_order(all_lines, named, options.classes.order)
    chosen = _chosen_patients(files, known, options.cases)
    lines = in_row_order(line for line in all_lines if Patient(line.patient).scan in chosen)
    levels = levels_of(lines, classes)

    matcher = Matcher(levels[0], classes, known)
    rule = options.classes.aggregate
    answers = {}
    for run in sources:
        answers[run, levels[0].name] = lowest = _answers(run, files.get(run), matcher, findings)
        if len(levels) > 1:
            answers[run, levels[1].name] = aggregate(lowest, levels[0], levels[1], len(classes), rule)
    if len(levels) > 1 and rule == Aggregation.MEAN:
        seen = "A patient's label is the most severe of its units, but --aggregate mean averages their "
        findings.append(Problem("inconsistent-aggregation", seen + "predictions").at(REFERENCE))

    groupings, on_metadata, notes = _groupings(known, lines, options.analysis)
    unused = "These columns of {file} are not used: {names:few 12}. That of a probability is called p_CLASS."
    notes += [
        Note(unused, file=each.file, names=each.unused_columns)
        for each in files.values()
        if each.unused_columns
    ]
    folds = [lines[start].fold for start in levels[0].starts if lines[start].fold]
    for run in sources:
        if n_against := n_against_probabilities(answers[run, levels[0].name]):
            template = (
                "{run}: in {n:count row} the class is not the most probable one. "
                "The classes give the accuracy, and the probabilities the AUC."
            )
            notes.append(Note(template, run=run, n=n_against))
    if "fold" in groupings:
        folds = [groupings["fold"][Patient(name).scan] for name in levels[-1].patients]
    contest = Contest(classes, levels, answers, folds)
    tables = tables_of(TABLES, EstimatedContest(contest, groupings, options.statistics))

    is_test_set = chosen == {key.scan for key in TEST_SET}
    shows_published = is_test_set if options.tables.published is None else options.tables.published
    signature = signature_of_labels(lines)
    cohort = Cohort(1, signature, list(map(RunKey, sources)), len(chosen), len(lines), shows_published)
    settings = {
        "order": classes,
        "aggregate": rule,
        "subset": options.cases.subset,
        "common": options.cases.common,
        "against": options.statistics.against,
        "seed": options.statistics.seed,
        "resamples": options.statistics.resamples,
        "strict": options.gates.strict,
        "ignore": options.reading.ignore,
        "intervals": "clopper-pearson, percentile",
    }
    manifest = describe(DIAGNOSIS, settings) | {"runs": {run: {} for run in sources}, "signature": signature}
    findings = in_order(findings + on_metadata, options.reading.ignore)
    return Outcome(manifest, tables, findings, notes, cohorts=[cohort])


def _groupings(
    patients: Patients, lines: Sequence[LabelLine], options: AnalysisOptions
) -> tuple[Groupings, list[Finding], list[Note]]:
    scored = {Patient(line.patient).scan: line for line in lines}
    built_in = {"fold": {scan: line.fold for scan, line in scored.items()}} if lines[0].fold else {}
    if not lines[0].unit:
        built_in["group"] = {scan: line.label for scan, line in scored.items()}
    chosen = choose_groupings(
        {"": built_in}, patients, scored, options, reads_bodies=False, has_regions=False
    )
    return chosen.by_run[""], chosen.findings, chosen.notes


def _reference_lines(path: Path, order: Sequence[str]) -> list[LabelLine]:
    if not holds_files(path):
        return read_labels(path, order)

    groups = read_groups(path)
    lacking = [name for name, group in groups.items() if not group]
    if lacking or not groups:
        whose = f" of {first_few(lacking)}" if lacking else ""
        raise UnusableReferenceError(
            f"The reference {path} gives no diagnosis{whose}: expected a line such as 'Group: "
            "DCM' in each patient's Info.cfg."
        )
    return [LabelLine(name, "", class_name(group), "") for name, group in groups.items()]


def _read_runs(
    sources: Mapping[str, Source], known: Patients, has_units: bool
) -> tuple[dict[str, Predictions], list[Finding]]:
    """The files of the runs that can be used, and a finding on each of the others."""
    files, findings, mismatches = {}, [], []
    for run, source in sources.items():
        named_file = source.paths[0] if source.is_one_file else ""
        try:
            predictions = read_predictions(source, known)
        except SheetError as error:
            advice = f"{error.problem.advice} Until then, all of the run counts as wrong.".lstrip()
            facts = {name: encodable(fact) for name, fact in error.problem.facts.items() if type(fact) is str}
            findings.append(error.problem.reworded(advice=advice, **facts).at(run, file=named_file))
            continue
        if predictions.lines and predictions.has_units != has_units:
            sides = "the reference but not in {file}" if has_units else "{file} but not in the reference"
            seen, advice = "There is a unit column in " + sides, "Give units in both or in neither."
            mismatches.append(Problem("unreadable-file", seen, advice, file=predictions.file))
            findings.append(mismatches[-1].at(run, file=named_file))
        else:
            files[run] = predictions
    if len(mismatches) == len(sources):
        raise UsageError(str(mismatches[0]))
    return files, findings


def _chosen_patients(files: Mapping[str, Predictions], known: Patients, options: CaseOptions) -> set[Scan]:
    """The patients to score, after --patients, --subset and --common."""
    wanted = read_patient_list(options.patients, known) if options.patients else set(known)
    if not (options.subset or options.common):
        return wanted
    present = {run: {scan for line in files[run].lines for scan in known.find(line.patient)} for run in files}
    cohorts = [patients for patients in choose_patients(present, wanted, options).values() if patients]
    if any(patients != cohorts[0] for patients in cohorts):
        raise UsageError(
            "With --subset these runs have different patients, and cannot be compared. Use --common."
        )
    return cohorts[0] if cohorts else wanted


def _answers(run: str, file: Predictions | None, matcher: Matcher, findings: list[Finding]) -> Answers:
    """A run's answers at the lowest level. What is wrong with its file is added to `findings`."""
    if file:
        try:
            answers, on_lines = matcher.match(run, file)
            findings += on_lines
            return answers
        except Refusal as refusal:
            findings.append(refusal.problem.at(run, file=file.file))
    return matcher.unanswered()
