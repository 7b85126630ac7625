"""Loaded by Schemathesis. A job may name a feed's URL, which the server would try to fetch."""

import json

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and case.media_type == "application/json":
        case.body = json.loads(json.dumps(case.body).replace("://", ":"))
