"""The code behind a result, as its summary records it, and short names by which reports tell versions apart."""

import json
from itertools import groupby
from typing import Any

import xxhash

Code = dict[str, dict[str, Any]]  # By an object's key: its "revision", or a hash of each of its modules.

FIRST_REVISION = {"revision": 1}
FAULTY_CODE = {"revision": 0}  # A shipped method before a fix that changed this run's results.
UNKNOWN_CODE: dict[str, Any] = {}
VERSION = "code_version"


def is_own(fingerprint: dict[str, Any]) -> bool:
    return fingerprint.keys() != {"revision"}


def code_versions(summary: dict[str, Any]) -> dict[str, str]:
    """Values such as `defense.code_version`, for each group whose code is not all as first released."""
    code, versions = summary.get("code", {}), {}
    for group in {key.partition(".")[0] for key in code}:
        eras = [(_name(era["code"], group), era["until_round"]) for era in summary.get("earlier_code", [])]
        # Code that had no fingerprint is taken to be the code that first had one.
        known = [*(era for era in eras if era[0] != "unknown"), (_name(code, group), None)]
        *earlier, (last, _) = [list(same)[-1] for _, same in groupby(known, key=lambda era: era[0])]
        if earlier or last != "1":
            versions[f"{group}.{VERSION}"] = "".join(f"{name} to round {end}, " for name, end in earlier) + last
    return versions


def assumes_code(summary: dict[str, Any]) -> bool:
    """Whether some of the results are from a user's code that has no fingerprint."""
    eras = [summary, *summary.get("earlier_code", [])]
    return any(UNKNOWN_CODE in era.get("code", {}).values() for era in eras)


def _name(code: Code, group: str) -> str:
    parts = {key: each for key, each in code.items() if key.partition(".")[0] == group and each != FIRST_REVISION}
    if UNKNOWN_CODE in parts.values():
        return "unknown"
    if not any(map(is_own, parts.values())):
        return ".".join(str(each["revision"]) for each in parts.values()) or "1"
    return xxhash.xxh32_hexdigest(json.dumps(parts, sort_keys=True).encode())
