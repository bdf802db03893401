import pytest

from tests.campaign.campaign import SHORT, Campaign
from tests.campaign.faults import Seat


@pytest.mark.timeout(900)
def test_each_kind_of_worker_fault_with_a_broker_killed_and_a_full_restart(tmp_path):
    faults, events = Campaign(**SHORT).run(tmp_path)
    assert faults.keys() == {fault.__name__ for fault in Seat.FAULTS} | {"restart_cluster", "kill_broker"}
    assert events.total() >= SHORT["events"]
