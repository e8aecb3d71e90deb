"""Steers Schemathesis to the objects that test_schemathesis.py has made, and notes which operations answered."""

import json
import os
import zlib
from typing import Any

import schemathesis

NAMES = json.loads(os.environ["KNOWN_NAMES"])


@schemathesis.hook
def before_call(context: Any, case: Any, kwargs: Any) -> None:
    # A stream has no end, so no reply to check. Values that are not a "true" stay in.
    if isinstance(case.query, dict) and "true" in str(case.query.get("follow")).lower():
        del case.query["follow"]

    # A made-up name only ever finds a 404, so most are replaced. The choice depends on the case alone.
    dice = zlib.crc32(ascii((case.path_parameters, case.query)).encode())
    if "namespace" not in (case.path_parameters or {}) or dice % 8 == 0:
        return
    has_files = "/code/" in case.path or "/artifact" in case.path
    known = NAMES["studies" if "/studies/" in case.path else "scripts" if has_files else "jobs"]
    chosen = known[dice // 8 % len(known)]
    case.path_parameters.update({key: value for key, value in chosen.items() if key in case.path_parameters})
    if isinstance(case.query, dict) and dice % 8 > 1:
        case.query.pop("uid", None)
        case.query.pop("against", None)


@schemathesis.hook
def after_call(context: Any, case: Any, response: Any) -> None:
    if response.status_code == 200:
        with open("answered", "a") as file:
            print(case.method.upper(), case.path, file=file)
