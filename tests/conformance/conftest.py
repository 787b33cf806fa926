from functools import cache

import pytest
from conformance.cohort import COHORTS
from conformance.forms import FORMS


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The path of a cohort in a form. Each is written once, so no test may change it."""

    @cache
    def path_of(cohort, form):
        folder = tmp_path_factory.mktemp(form) / cohort
        folder.mkdir()
        FORMS[form].write(folder, {case: heart.labels() for case, heart in COHORTS[cohort].items()})
        return folder / FORMS[form].file

    return path_of
