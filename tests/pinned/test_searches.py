"""Released learners and strategies keep their results. `searches.json` holds the release's."""

import json
from pathlib import Path

import pytest

from tests.pinned import searches
from tests.versions import skip_unless_same

pytestmark = pytest.mark.slow

PINNED = json.loads(Path(__file__).with_name("searches.json").read_text())


def roughly(value):
    """Machines differ in the last bits of a logarithm or a sum."""
    return pytest.approx(value, rel=1e-9) if isinstance(value, float) else value


@pytest.mark.filterwarnings("ignore:.* of the pairs cross the folds")
@pytest.mark.parametrize("name", [name for name in PINNED if name != "versions"])
def test_a_search_gives_the_trials_that_it_gave(name):
    skip_unless_same(searches.libraries(name), PINNED["versions"])
    pinned = [{key: roughly(value) for key, value in row.items()} for row in PINNED[name]]
    assert searches.run(name) == pinned
