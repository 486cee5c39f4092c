"""The view of each kind of run.

A view is made once for a run, and `read` brings it up to date. `panels` and `controls` then give the live
page, and `report` the report. The `status` that `panels` takes is the daemon's, while the run is under way.
"""

from smartair.view.campaign import CampaignView
from smartair.view.survey import SurveyView

View = SurveyView | CampaignView
VIEWS: dict[str, type[View]] = {"survey": SurveyView, "campaign": CampaignView}
