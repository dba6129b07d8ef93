"""A short run of the campaign that `make drift` runs at length."""
import pytest

from tests.drift import table_sets
from tests.drift.campaign import campaign
from tests.harness.site import PROGRAM


@pytest.mark.slow
def test_a_short_campaign_of_random_changes(tmp_path):
    outcome = campaign(tmp_path, PROGRAM, seed=1, changes=200)
    assert sum(outcome["changes"].values()) >= 200
    assert outcome["runs"]["succeeded"] >= 40
    assert outcome["runs"]["had to be incremental"] >= 5


@pytest.mark.slow
def test_a_short_campaign_of_changes_to_table_sets(tmp_path):
    assert table_sets.campaign(tmp_path, PROGRAM, seed=1, changes=60)["runs"] >= 8
