"""The Prefect task of the route stage."""

from protorad_tasks.redacted_task import stage_task
from protorad_tasks.routing import routes

route_reports = stage_task("route")(routes.route_reports)
