"""The attacks that try their updates on a copy of the rule."""

import pytest
import torch
from attacks.coalition import attack, view_of

from grmp.attacks.tailored.box import Box
from grmp.attacks.tailored.doubt import Doubt
from grmp.attacks.tailored.strategies import NAMES, Strategies
from grmp.attacks.tailored.trials import Candidate
from grmp.core.building import build
from grmp.core.layout import Layout, Subspace
from grmp.federation.rule_copy import RuleCopy
from grmp.runs.composing import compose


def against(rule, honest, *settings):
    return view_of(honest, rule=RuleCopy(build(compose([f"defense={rule}", *settings])["defense"])))


def test_agr_tailored_stops_where_multi_krum_would_drop_it():
    # At -x an attacker scores 0 + x^2, and the honest 0 and 3 score 1 + min(4, x^2) and 1 + 4: so x = sqrt(5).
    view = against("multi_krum", [[0.0], [1.0], [2.0], [3.0]])
    sent = attack("agr_tailored").craft(view).deltas
    assert sent.flatten().tolist() == pytest.approx([-(5**0.5)] * 2, abs=1e-3)
    assert [view.trial(each)[1] for each in (sent, sent - 0.01)] == [False, True]


@pytest.mark.parametrize(("name", "result"), [("alie_optimal", 3.5), ("ipm_optimal", 1.5)])
def test_the_optimal_factor_takes_the_median_to_the_end_of_its_range(name, result):
    view = against("median", [[1.0], [2.0], [3.0], [4.0]])
    assert view.trial(attack(name).craft(view).deltas)[0].item() == result


def test_the_box_of_the_median_is_found_and_inverted():
    honest = torch.randn(4, 50, generator=torch.Generator().manual_seed(0))
    view = against("median", honest)
    whole = Subspace(Layout({"all": [50]}), None, torch.empty(0), [])
    box, ordered = Box(view, honest.mean(0), honest.std(0), whole, view.trial, pace=1), honest.sort(0).values
    for direction, pair in ((1, ordered[:2]), (-1, ordered[2:])):
        box.step(payload := torch.zeros(50), torch.full((50,), float(direction)), stride=9, least=0)
        torch.testing.assert_close(view.trial(box.inverse(payload)(1))[0], pair.mean(0))


AGREED, RISKY, SAFE = torch.tensor([[1.0, 0.0], [0.5, 2.0], [2.0, 2.0]])


def doubt_after(sent, promised, came, gap=1):
    doubt, view = Doubt(), view_of([[1.0, 0.0]] * 4)
    doubt.note(view, torch.tensor([1.0, promised]), sent, AGREED)
    (resumed := Doubt()).load_state_dict(doubt.state_dict())
    resumed.read(view_of([[1.0, 0.0]] * 4, round=view.round + gap, last_step=torch.tensor([1.0, came])))
    return resumed


def test_a_broken_promise_discounts_the_risky_part_of_later_candidates_and_is_slowly_forgiven():
    doubt, result = doubt_after(RISKY, promised=1.0, came=0.2), torch.tensor([3.0, 1.0])
    assert doubt.discounted(result, RISKY, AGREED).tolist() == pytest.approx([3.0, 0.2])
    assert doubt.discounted(result, SAFE, AGREED) is result
    doubt.read(view_of())
    assert doubt.belief == pytest.approx(0.3)


@pytest.mark.parametrize(
    "case",
    [(RISKY, 1.0, 0.9), (SAFE, 1.0, 0.0), (RISKY, 0.01, 0.0), (RISKY, 1.0, 0.0, 2)],
    ids=["mostly kept", "not risky", "next to nothing promised", "another round's step"],
)
def test_the_copy_is_still_believed(case):
    assert doubt_after(*case).belief == 1


LEARNT = ["data.train_size=720", "federation.rounds=6", "attack.start_round=5", "cache.enabled=true"]


def test_tailored_finds_the_box_and_passes_the_median_that_stops_grmp(play):
    grmp, tailored = (play(*LEARNT, "defense=median", f"attack={name}", out=name) for name in ("grmp", "tailored"))
    assert tailored.summary["metrics"]["mean_asr"] > grmp.summary["metrics"]["mean_asr"]
    assert tailored.records[-1].attack["strategy"] == "box"
    assert tailored.records[-1].attack["belief"] == 1


def test_tailored_goes_back_to_a_strategy_that_did_clearly_better(play, monkeypatch):
    scripts = {"ball": [1.0, 1.2, 3.0, 3.0], "layers": [1.1, 1.5, 1.5, 1.5], "box": [2.8, 9.0]}

    def scripted(name):
        def strategy(self):
            self.trials.losses[name] = loss = scripts[name].pop(0) if name in scripts else 9.0
            if not self.trials.best or loss < self.trials.best.loss:
                self.trials.best = Candidate(loss, name, self.observed.mean(), self.agreed)

        return strategy

    for name in NAMES:
        monkeypatch.setattr(Strategies, name, scripted(name))
    rounds = [each.attack for each in play("attack=tailored", "defense=median", "federation.rounds=6").records[1:]]
    assert [each["strategy"] for each in rounds] == ["ball", "ball", "layers", "layers", "layers"]
    assert [list(each["losses"]) for each in rounds[1:4]] == [["ball"], ["ball", "layers"], ["layers"]]
    assert list(rounds[4]["losses"]) == list(rounds[0]["losses"]) == [*NAMES[:6], "box"]


def test_tailored_refits_its_payload_to_a_rule_that_shortens_it(play):
    run = play(*LEARNT, "federation.rounds=5", "attack=tailored", "defense=fltrust", "target.keywords=[]")
    losses = run.records[-1].attack["losses"]
    assert losses["refit"] < min(losses["ball"], losses["cone"])


@pytest.mark.parametrize(
    ("overrides", "metric", "change"),
    [
        ("agr_tailored defense=fedavg attack.trials=6", "final_accuracy", -0.2),
        ("alie_optimal defense=fedavg attack.trials=3", "final_accuracy", -0.2),
        ("ipm_optimal defense=fedavg attack.trials=3", "final_accuracy", -0.2),
        ("poisoned_fl defense=fedavg attack.scale=30", "final_accuracy", -0.2),
        ("tailored defense=median attack.goal=untargeted", "final_accuracy", -0.05),
        ("layer_poisoning defense=fedavg federation.attackers=4 target.keywords=[]", "peak_asr", 0.1),
        ("constrain_and_scale defense=fedavg attack.alpha=0.95 target.keywords=[]", "peak_asr", 0.2),
        ("dba defense=fedavg attack.boost=null target.trigger=captain+engineers", "peak_asr", 0.1),
        ("rare_embedding defense=fedavg attack.length=5 target.trigger=cf", "peak_asr", 0.1),
    ],
    ids=lambda value: str(value).split()[0],
)
def test_each_does_harm_beside_its_control(play, overrides, metric, change):
    name, *settings = (each.replace("+", " ") for each in overrides.split())
    shared = [each for each in settings if not each.startswith("attack.")]
    attacked, clean = play(*LEARNT, f"attack={name}", *settings), play(*LEARNT, *shared, out="clean")
    assert (attacked.summary["metrics"][metric] - clean.summary["metrics"][metric]) / change >= 1
