"""The view of each kind of run."""

from smartair.view.survey import SurveyView

View = SurveyView
VIEWS: dict[str, type[View]] = {"survey": SurveyView}
