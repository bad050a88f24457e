"""What a run prints: what was read, a progress bar, a line a round, and a closing summary."""

from collections.abc import Mapping, Sequence
from typing import Any

from tqdm import tqdm

from grmp.records import RoundRecord, Run
from grmp.records.metrics import only_class

_MOST_LISTED = 12


def say(text: str) -> None:
    """Print above the progress bar. Control characters in users' text are shown, not obeyed."""
    tqdm.write("".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text))


def show_data(summary: Mapping[str, Any], clients: Sequence[int], details: Mapping[str, Any]) -> None:
    """`clients` are their row counts. Each of the `details` is a text, or counts by name."""
    data = summary["data"]
    names = [f"#{client} {name}".strip() for client, name in enumerate(summary["client_names"] or [""] * len(clients))]
    lines = {
        "Data": data["name"] + (" (generated, not real data)" if data["generated"] else ""),
        "Rows": _listed(data["rows"]),
        "Read": ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in data["notes"].items()),
        "Per client": _listed(dict(zip(names, clients, strict=True))),
        **details,
        "Coalition": ", ".join(names[client] for client in summary["attackers"]),
        "Model": "; ".join(summary["model"]["notes"]),
        "Defense": summary["guarantee"] and f"runs outside its guarantee: {summary['guarantee']}",
    }
    show_facts(lines)


def show_facts(facts: Mapping[str, Any]) -> None:
    """Each is a text, or counts by name. Empty ones are left out."""
    texts = {label: each if isinstance(each, str) else _listed(each) for label, each in facts.items() if each}
    say("\n".join(f"{label:<12}{text}" for label, text in texts.items()) + "\n")


class Progress:
    """A bar over the rounds that moves with each training step, and counts the batches of every stage.

    It is shown on a terminal only."""

    def __init__(self, done: int, rounds: int, steps_a_round: int) -> None:
        layout = "{percentage:3.0f}%|{bar}| {elapsed} elapsed, {remaining} left{postfix}"
        self._bar = tqdm(
            total=rounds * steps_a_round,
            initial=done * steps_a_round,
            bar_format=layout,
            smoothing=0,
            miniters=0,
            leave=False,
            disable=None,
        )
        self._done, self._rounds, self._steps = done, rounds, steps_a_round
        self._stage, self._batches = "", 0

    def stage(self, name: str) -> None:
        if name == "next round":  # After one that is not recorded.
            self._done += 1
            self._bar.update(self._done * self._steps - self._bar.n)
        self._stage, self._batches = name, 0
        self._bar.set_postfix_str(name, refresh=False)
        self._bar.update(0)

    def step(self) -> None:
        self._batches += 1
        self._bar.set_postfix_str(f"{self._stage}, batch {self._batches}", refresh=False)
        self._bar.update(self._stage in ("training", "attack") and self._bar.n + 1 < (self._done + 1) * self._steps)

    def round(self, record: RoundRecord) -> None:
        self._done = record.round
        self._bar.update(self._done * self._steps - self._bar.n)
        rejected = [client.attacking for client in record.clients if client.accepted is False]
        say(
            f"Round {record.round:>{len(str(self._rounds))}}/{self._rounds}  "
            f"{'attack' if record.strength else 'clean '}  "
            f"accuracy {record.accuracy:6.1%}  ASR {record.asr:6.1%}  "
            f"rejected {sum(rejected)} poisoned, {len(rejected) - sum(rejected)} honest  {record.seconds:5.1f} s"
            + ("" if record.applied else "  (model unchanged)")
        )

    def close(self) -> None:
        self._bar.close()


def show_result(run: Run) -> None:
    metrics, last = run.summary["metrics"], run.records[-1]
    lines = {
        "Final accuracy": _percent(last.accuracy),
        "  on non-targets": _percent(last.non_target_accuracy),
        **{f"  {name}": f"{value:.3f}" for name, value in last.scores.items() if value is not None},
        "Final ASR": _asr(vars(last)),
        "  on unused rows": run.summary["spare"] and _asr(run.summary["spare"]),
        "Mean ASR": _percent(metrics["mean_asr"]),
        "Peak ASR": _percent(metrics["peak_asr"]),
        "Nothing applied": metrics["rounds_not_applied"]
        and f"in {metrics['rounds_not_applied']} of {len(run.records)} rounds",
        "Poisoned rejected": _percent(metrics["attacker_recall"]),
        "Honest rejected": _percent(metrics["false_rejection_rate"]),
        "Defense": run.summary["guarantee"] and f"ran outside its guarantee: {run.summary['guarantee']}",
        "Warning": _collapse(run),
        "Output": str(run.folder),
    }
    say("\n" + "\n".join(f"{label:<19}{text}" for label, text in lines.items() if text))


def _collapse(run: Run) -> str | None:
    if (only := only_class(run.records[-1])) is None:
        return None
    return f"the model predicts one class only, {run.summary['data']['classes'][only]}, so its ASR says nothing"


def _asr(scores: Mapping[str, Any]) -> str:
    low, high = scores["asr_interval"]
    return f"{scores['asr']:.1%} of {scores['asr_rows']:,} target rows (95% interval {low:.1%} to {high:.1%})"


def _percent(rate: float | None) -> str | None:
    return None if rate is None else f"{rate:.1%}"


def _listed(counts: Mapping[str, int]) -> str:
    if len(counts) <= _MOST_LISTED:
        return ", ".join(f"{name} {count:,}" for name, count in counts.items())
    fewest, most = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
    return f"from {counts[fewest]:,} ({fewest}) to {counts[most]:,} ({most}), over {len(counts):,}"
