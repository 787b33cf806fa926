"""Results of studies in little memory, for a cohort of many thousands. Their values stay the same."""

import pickle
import sys
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeVar, cast

from acdc_score.core.keys import Key
from acdc_score.core.measures import MeasureTable
from acdc_score.measures.clinical import Features
from acdc_score.measures.scoring import ScoredCase
from acdc_score.pairing.planning import StudyTask
from acdc_score.pipeline.examining import CaseResult, StudyResult
from acdc_score.structs import replace

Value = TypeVar("Value")
_NOTHING: Any = {}


class _Packed(Mapping[Any, Any]):
    """A mapping that is held compressed. It is for one that is read once or twice."""

    __slots__ = ("_data",)

    def __init__(self, mapping: Mapping[Any, Any]) -> None:
        self._data = zlib.compress(pickle.dumps(mapping), 5)

    def __getitem__(self, key: Any) -> Any:
        return _unpacked(self._data)[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(_unpacked(self._data))

    def __len__(self) -> int:
        return len(_unpacked(self._data))


@lru_cache(maxsize=2)
def _unpacked(data: bytes) -> Mapping[Any, Any]:
    return cast(Mapping[Any, Any], pickle.loads(zlib.decompress(data)))


@lru_cache(maxsize=4096)
def _first_with(_pickled: bytes) -> list[Any]:
    return []


def _shared(value: Value) -> Value:
    """One object for values that recur. They go by their pickles, as 1 equals 1.0 and True."""
    first = _first_with(pickle.dumps(value))
    if not first:
        first.append(value)
    return cast(Value, first[0])


def compacted(result: StudyResult, task: StudyTask) -> StudyResult:
    """What the task holds already is not held again."""
    expected = {scan: each.patient for scan, each in task.expected.items()}
    patients = (expected[scan] if expected[scan] == each else each for scan, each in result.patients.items())
    return replace(
        result,
        cases={key: _case(case) for key, case in result.cases.items()},
        measures=cast(MeasureTable, _Packed(result.measures)) if result.measures else _NOTHING,
        patients={patient.scan: patient for patient in patients},
        findings=tuple(result.findings),
        frames=_Packed(result.frames) if result.frames else _NOTHING,
        between=result.between or _NOTHING,
    )


def _case(case: CaseResult) -> CaseResult:
    if not case.path:  # such as every case of a reference that is not there
        return _shared(case)
    evidence = {sys.intern(name): _shared(gathered) for name, gathered in case.evidence.items()}
    if isinstance(features := case.features, Features):
        features = replace(features, counts=_shared(features.counts), by_measure=_shared(features.by_measure))
    handling, problems, product = _shared(case.handling), tuple(case.problems), _product(case.product)
    return CaseResult(case.path, case.frame, handling, problems, evidence, features, product)


def _product(product: Any) -> Any:
    if not (isinstance(product, ScoredCase) and product.signs):
        return product
    signs = tuple(
        sign._replace(kind=sys.intern(sign.kind), risk=float(sign.risk), words=sys.intern(sign.words))
        for sign in product.signs.signs
    )
    return replace(product, details=product.details or _NOTHING, signs=product.signs._replace(signs=signs))


class BySubject(Mapping[Key, Value]):
    """The mappings of many subjects as one. They are not copied, so compressed ones stay so."""

    def __init__(self, parts: Mapping[str, Mapping[Key, Value]]) -> None:
        self._parts = parts

    def __getitem__(self, key: Key) -> Value:
        return self._parts[key.subject][key]

    def __iter__(self) -> Iterator[Key]:
        return (key for part in self._parts.values() for key in part)

    def __len__(self) -> int:
        return sum(map(len, self._parts.values()))

    def __bool__(self) -> bool:
        return any(self._parts.values())
