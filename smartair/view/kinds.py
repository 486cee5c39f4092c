"""The view of each kind of run.

A view is made once for a run, and `read` brings it up to date. `panels` and `controls` then give the live
page, and `report` the report. The `status` that `panels` takes is the daemon's, while the run is under way.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from smartair.view.campaign import CampaignView
    from smartair.view.survey import SurveyView


def view_of(kind: str) -> "type[SurveyView | CampaignView]":
    """Each is slow to import, and the page's Stop needs neither."""
    if kind == "survey":
        from smartair.view.survey import SurveyView

        return SurveyView
    from smartair.view.campaign import CampaignView

    return CampaignView
