"""Writes docs/reference/ from the records and docstrings. A test fails if the pages are out of date."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

import acdc_score
from acdc_score.cli.main import COMMANDS, NAMES
from acdc_score.cli.parser import app_for
from acdc_score.core.codes import CATALOGUE, ERROR, WARNING
from acdc_score.core.findings import FindingRow
from acdc_score.core.table import TableRecord, column_types
from acdc_score.diagnosis.tables import TABLES as DIAGNOSIS_TABLES
from acdc_score.formats.readers import FORMATS
from acdc_score.metrics import binary
from acdc_score.results.rows import DriftRow, PatientRow, RepeatabilityRow, TrendRow
from acdc_score.summary.tables import AGREEMENT_TABLES, MEASURE_TABLES, SCORE_TABLES

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
_NOTICE = "<!-- Written by tools/write_reference.py. Change the source, then run `make docs`. -->"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", " or ") for cell in line) + " |" for line in lines)


def _with_flags_as_code(text: str) -> str:
    return re.sub(r"(?<![`\w])(--[a-z-]+)", r"`\1`", text)


def commands() -> Iterator[str]:
    yield "# Commands and options"
    yield (
        "`acdc-score COMMAND --help` prints the same. [Using the command](../usage.md) has the general rules."
    )
    group: Any = typer.main.get_command(app_for(COMMANDS, NAMES))
    yield _table(("Command", "What it does"), _command_rows(group))
    options: dict[str, dict[tuple[str, str], list[str]]] = {}
    for name, command in group.commands.items():
        for option in command.params:
            if option.param_type_name == "option":
                flags = ", ".join(f"`{flag}`" for flag in (*option.opts, *option.secondary_opts))
                typed = f"{flags} {option.metavar or ''}".strip()
                options.setdefault(option.rich_help_panel, {}).setdefault((typed, option.help), []).append(
                    name
                )
    for panel, of_panel in options.items():
        yield f"## {'The main options' if panel == 'Options' else panel}"
        rows = ((*option, ", ".join(takers)) for option, takers in of_panel.items())
        yield _table(("Option", "Meaning", "Taken by"), ([*map(_with_flags_as_code, row)] for row in rows))


def _command_rows(group: Any) -> Iterator[tuple[str, str]]:
    for name in (command.__name__ for of_task in COMMANDS.values() for command in of_task):
        command = group.commands[name]
        paths = " ".join(param.metavar for param in command.params if param.param_type_name == "argument")
        yield f"`acdc-score {name} {paths}`", command.help


def codes() -> Iterator[str]:
    yield "# Codes of findings"
    yield "[Findings](../findings.md) says what errors, doubts and warnings do to a run."
    kinds = {"Errors": (ERROR, False), "Doubts": (ERROR, True), "Warnings": (WARNING, False)}
    for title, kind in kinds.items():
        yield f"## {title}"
        rows = (
            (f"`{name}`", *map(_with_flags_as_code, (code.meaning, code.advice)))
            for name, code in CATALOGUE.items()
            if (code.severity, code.is_doubt) == kind
        )
        yield _table(("Code", "Meaning", "What to do"), rows)


def columns() -> Iterator[str]:
    yield "# Tables and columns"
    yield (
        "[Results](../results.md) describes the folder, and [Metrics](../metrics.md) defines the numbers. "
        f"Every folder also has `findings.csv`, with the columns `{', '.join(column_types(FindingRow))}`."
    )
    kinds: dict[str, Sequence[Any]] = {
        "score and compare": SCORE_TABLES,
        "measure": MEASURE_TABLES,
        "diagnosis": DIAGNOSIS_TABLES,
        "agreement": AGREEMENT_TABLES,
        "agreement --rescan": [
            TableRecord("repeatability", RepeatabilityRow, "clinical measure", list),
            TableRecord("patients", PatientRow, "scan and clinical measure; `run` is the visit", list),
        ],
        "compare, on results of measure": [
            TableRecord("trend", TrendRow, "result and measure or fault's rate", list),
            TableRecord("drift", DriftRow, "later result and measure or rate, against the first", list),
        ],
    }
    for title, records in kinds.items():
        yield f"## {title}"
        rows = (
            (f"`{record.name}.csv`", record.row_is, f"`{', '.join(column_types(record.row_type))}`")
            for record in records
        )
        yield _table(("File", "A row per", "Columns"), rows)


def formats() -> Iterator[str]:
    yield "# Formats"
    yield (
        "[Files](../files.md#formats) says how they are read, and [Limits](../limits.md) how large "
        "they may be."
    )
    yield _table(("Ending", "Holds"), ((f"`{ending}`", kind.about) for ending, kind in FORMATS.items()))
    first = ", ".join(f"`{ending}`" for ending, kind in FORMATS.items() if kind.is_first_choice)
    yield f"Beside {first}, files of the other formats are passed over as probabilities or previews."


def _described(name: str, thing: Any, level: int) -> Iterator[str]:
    yield f"{'#' * level} {name}"
    if callable(thing) and not (inspect.isclass(thing) and issubclass(thing, Exception | acdc_score.Results)):
        source = thing.__init__ if inspect.isclass(thing) else thing
        bare = inspect.signature(type(source)(source.__code__, {}, argdefs=source.__defaults__))
        keywords = source.__kwdefaults__ or {}
        parameters = [
            each.replace(default=keywords.get(key, each.default))
            for key, each in bare.parameters.items()
            if key != "self"
        ]
        yield f"`{name}{bare.replace(parameters=parameters)}`"
    text, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(thing) or "")
    yield text
    for title, section in zip(sections[::2], sections[1::2], strict=True):
        entries = re.findall(r"^(\S.*)\n((?:    .*\n?)+)", section, re.MULTILINE)
        yield _table((title, ""), ((f"`{term}`", " ".join(meaning.split())) for term, meaning in entries))


def api() -> Iterator[str]:
    yield "# Python API"
    yield "Only these names and `acdc_score.__version__` are public. [Python](../python.md) has examples."
    for name in sorted(
        acdc_score.__all__, key=lambda name: (name.endswith("Error"), name[0].isupper(), name)
    ):
        thing = getattr(acdc_score, name)
        yield from _described(name, thing, 2)
        for member, value in vars(thing).items() if inspect.isclass(thing) else ():
            if not member.startswith("_"):
                yield from _described(f"{name}.{member}", value, 3)
    yield "## metrics.binary"
    yield inspect.getdoc(binary) or ""
    for name in binary.__all__:
        function = getattr(binary, name)
        if function.__name__ == name:
            yield from _described(name, function, 3)
        else:
            yield from (f"### {name}", f"`{name}` is another name for `{function.__name__}`.")


def pages() -> dict[Path, str]:
    return {
        FOLDER / f"{page.__name__}.md": "\n\n".join([_NOTICE, *page()]) + "\n"
        for page in (commands, codes, columns, formats, api)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
