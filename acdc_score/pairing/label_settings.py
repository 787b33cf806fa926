"""Which labels a reference has where --labels does not say: those that its files name, or one alone."""

from collections.abc import Collection, Iterable

from acdc_score.core.findings import Note, unusable_if_refused
from acdc_score.core.keys import HEART
from acdc_score.core.labels import Labels, usual_structure
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.presets import PRESET_ADVICE, preset_named_like
from acdc_score.formats.assembly import Stored, load_volume
from acdc_score.options.parsing import require_same_structures
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.roster import Roster
from acdc_score.structs import replace


def with_labels_settled(roster: Roster, options: ReadingOptions) -> tuple[ReadingOptions, list[Note]]:
    """The options with the labels that the reference's files show, and notes on how those were taken."""
    notes = [options.dataset.note] if options.dataset.note and options.labels is None else []
    sources = (source for expected in roster.scans.values() for source in expected.cases.values())
    files = [source for source in sources if isinstance(source, Stored)]
    if options.labels is None and roster.has_labels:
        named = sorted({part.structure for file in files for part in file.parts if part.structure})
        structures = [usual_structure(name) or name.upper() for name in named]
        if options.dataset != ACDC:
            series = [expected.series for expected in roster.expected]
            if not named and _are_binary(files, series, options.reference_labels):
                options = _of_one_structure(options)
                template = "The reference's label maps are binary, so they were read as {labels}."
                notes.append(Note(template, labels=str(options.labels)))
        elif not set(structures) <= set(HEART):
            values = {name: ACDC.labels.by_structure.get(name, ()) for name in structures}
            options = replace(options, labels=Labels.of(values))
        elif not named and (preset := preset_named_like(roster.listing.source.paths)):
            template = "The reference was read with ACDC's labels, {labels}. " + PRESET_ADVICE
            notes.append(Note(template, labels=str(ACDC.labels), dataset=preset))
    require_same_structures(options)
    return options, notes


def _of_one_structure(options: ReadingOptions) -> ReadingOptions:
    """With the data set's structure of value 1 alone. Its unions, such as an epicardium, are not labelled."""

    def narrowed(labels: Labels) -> Labels:
        values = labels.by_structure[name]
        others = {*labels.scored_values, *labels.background} - {*values}
        return Labels.of({name: values}, others, labels.ignored)

    known = options.reference_labels
    name = known.structures[known.values.index((1,))]
    submitted = options.submission_labels and narrowed(options.run_labels)
    return replace(options, labels=narrowed(known), submission_labels=submitted)


def _are_binary(label_maps: Iterable[Stored], series: Collection[Stored | None], labels: Labels) -> bool:
    """Whether all maps hold one value alone. Most often the first map already shows that they do not."""
    if len(labels.structures) == 1 or (1,) not in labels.values:
        return False
    has_any = False
    for stored in label_maps:
        with unusable_if_refused(stored.path):
            if stored in series:
                return False
            volume = load_volume(stored, labels)
        inside = volume.voxels[volume.voxels != 0]
        if volume.labels or not any((inside == value).all() for value in (1, 255, 65535)):
            return False
        has_any |= inside.size > 0
    return has_any
