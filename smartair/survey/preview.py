"""A quick field between two fits, for people who watch."""

from dataclasses import replace

from smartair.field.base import Field
from smartair.field.smooth.field import SmoothField
from smartair.field.smooth.fitting import INTERIM, fit_averages
from smartair.survey.model import Snapshot, fit


def preview(snapshot: Snapshot, latest: Field) -> Field:
    """All the samples so far, under what the latest fit learned of the flow's scales."""
    if not (snapshot.record and isinstance(latest, SmoothField)):
        return fit(snapshot, latest)
    record, glance = snapshot.record, replace(INTERIM, iterations=0, pools=500)
    averages = record.averages(latest.hop)
    field = fit_averages(latest.region, record.names, averages, latest.hop, record.visits, latest, glance)
    return replace(field, space=latest.space)
