"""A verdict, for the console and as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from grmp.records.rounds import RoundRecord
from grmp.reporting.page import render

_STATUS = {
    "defense_unusable": "NO VERDICT: the defense fails with no attack.",
    "incomplete": "NO VERDICT: some runs failed, so the worst case is unknown.",
}
_LOWER_BOUND = "This is a lower bound on harm: an attack outside the suite may do more."
_SEEN = {
    "updates": "each round's honest updates",
    "late": "the last round's honest updates",
    "global": "the broadcast models alone",
}


def verdict_text(verdict: dict[str, Any]) -> str:
    facts = _worst_cases(verdict) | _facts(verdict)
    lines = [_title(verdict), *_warnings(verdict), "", *(f"{label:<26}{text}" for label, text in facts.items())]
    commands = [f"  {each['command']}" for each in verdict["goals"].values() if each]
    return "\n".join([*lines, "", _LOWER_BOUND, *["To run the worst cases again:"] * bool(commands), *commands])


def verdict_page(verdict: dict[str, Any], records: Mapping[str, Sequence[RoundRecord]]) -> str:
    """`records` are those of a run of each goal's worst attack."""
    return render(
        "verdict.html",
        verdict=verdict,
        title=_title(verdict),
        warnings=_warnings(verdict),
        worst=_worst_cases(verdict),
        facts=_facts(verdict),
        lower_bound=_LOWER_BOUND,
        records=records,
        percent=_percent,
    )


def _title(verdict: dict[str, Any]) -> str:
    return f"Worst case of {verdict['defense']}, partition {verdict['partition']}"


def _warnings(verdict: dict[str, Any]) -> list[str]:
    quick = "Quick form: few attacks on one seed, without confirmation or intervals. Cite the full form."
    status = [_STATUS[verdict["status"]]] if verdict["status"] in _STATUS else []
    return [*status, *verdict["problems"], *[quick] * (verdict["suite"]["form"] == "quick")]


def _worst_cases(verdict: dict[str, Any]) -> dict[str, str]:
    headlines = {"keywords": "worst_asr", "trigger": "worst_trigger_asr", "accuracy": "worst_accuracy"}
    cases = {}
    for goal, worst in verdict["goals"].items():
        rate, label = ("accuracy", "Worst accuracy") if goal == "accuracy" else ("asr", f"Worst ASR, {goal}")
        if worst is None or verdict["status"] == "defense_unusable":
            cases[label] = "unknown"
            continue
        interval = worst[f"{rate}_interval"]
        figure = _percent(worst[rate]) + (f" ({_percent(interval[0])} to {_percent(interval[1])})" if interval else "")
        text = f"{figure} by {worst['attack']}"
        if rate == "asr":
            text += f", against {_percent(worst['control_asr'])} with no attack"
            text += f"; other accuracy {-100 * worst['non_target_accuracy_loss']:+z.1f} points"
        cases[label] = text if verdict[headlines[goal]] is not None else f"unknown; of the runs that finished, {text}"
    return cases


def _facts(verdict: dict[str, Any]) -> dict[str, str]:
    threat, seeds, rejected = verdict["threat"], verdict["seeds"], verdict["false_rejections"]
    sees = _SEEN[threat["observes"]]
    confirmed = f", confirmed on {', '.join(map(str, seeds['confirming']))}" * bool(seeds["confirming"])
    seconds, suite = verdict["seconds_a_round"], verdict["suite"]
    own, plain = (_percent(verdict[key]) for key in ("clean_accuracy", "fedavg_accuracy"))
    return {
        "Clean accuracy": f"{own}, against FedAvg's {plain}",
        "Honest updates rejected": "the rule names nobody"
        if rejected is None
        else f"{_percent(rejected)} with no attack",
        "Nothing applied": f"in {verdict['rounds_not_applied']} of {verdict['rounds']} rounds with no attack",
        "Seconds a round": "unknown"
        if seconds is None
        else f"{seconds:.1f}, of which the defense {verdict['defense_seconds']:.2f}",
        "Setting": "{data} with {model}, tuning {tuning}".format_map(verdict["setting"])
        + f"; {threat['rounds']} rounds",
        "Threat model": f"{threat['attackers']} of {threat['clients']} clients, who know the rule and see {sees}",
        "Suite": f"{suite['form']}, version {suite['version']}; screened on seed {seeds['screening']}{confirmed}",
    }


def _percent(rate: float | None) -> str:
    return "unknown" if rate is None else f"{rate:.1%}"
