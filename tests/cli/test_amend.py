import json

import pytest

from smartair.cli.amend import amend
from smartair.errors import BadInput
from tests.daemon.campaigns import NO_SCANNER, campaign_of, campaign_text, gate


def test_the_options_reach_the_campaign(lab, capsys):
    lab.start(**NO_SCANNER)
    run_id = lab.submit(campaign_text(confirm_fans=True))
    gate(lab)
    add, ranges = ["mean_mm=90, amplitude_mm=12.5"], ["mean_mm=60:100", "amplitude_mm=10:20"]
    amend(add, ranges, "noisy-eigf", 40, endpoint=lab.endpoint, as_json=True)
    assert json.loads(capsys.readouterr().out)["budget"] == 40
    campaign = campaign_of(lab, run_id)
    assert campaign.added == [pytest.approx([0.09, 0.0125])]
    assert campaign.ranges == {"mean_mm": (60, 100), "amplitude_mm": (10, 20)}
    assert campaign.learner == "noisy-eigf"
    lab.shut_down()  # while its log is still being captured


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"add": ["mean_mm=80,5"]}, "decimal point"),
        ({"add": ["mean_mm=80,mean_mm=70"]}, "given twice"),
        ({"ranges": ["mean_mm=60-100"]}, "should be LOW:HIGH"),
        ({"ranges": ["mean_mm=60:x"]}, "not a number"),
    ],
)
def test_a_wrong_option_is_refused_before_it_is_sent(options, cause, tmp_path):
    with pytest.raises(BadInput, match=cause):
        amend(**options, endpoint=f"ipc://{tmp_path}/none")
