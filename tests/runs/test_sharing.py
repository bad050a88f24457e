"""Runs that agree up to a round compute it once, and give the records of separate runs."""

import pytest
from forked import BRIEF_GRMP
from tiny import timeless

from grmp.training.trainer import Trainer


@pytest.mark.parametrize("defense", ["dual_audit", "fltrust", "median"])
def test_a_second_attack_runs_no_model_in_the_trust_phase(play, tmp_path, monkeypatch, defense):
    same, cached = [f"defense={defense}", "attack.start_round=3"], ["cache.enabled=true", f"cache.dir={tmp_path}"]
    second = ["attack=grmp", *BRIEF_GRMP, *same]
    play("attack=alie", *same, *cached, "federation.rounds=2", out="first")
    alone, batches, forward = play(*second, out="alone"), [], Trainer.forward
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "forward", lambda *given, **named: batches.append(1) or forward(*given, **named))
        play(*second, *cached, "federation.rounds=2")
    assert len(batches) == (defense == "dual_audit")  # It tries one row before the first round.
    assert timeless(play(*second, *cached).records) == timeless(alone.records)


@pytest.mark.parametrize("change", ["defense.heat_weight=3", "data.server_size=30", "federation.server_rate=0.5"])
def test_an_audit_with_other_settings_shares_no_verdict(play, tmp_path, change):
    same, cached = ["defense=semantic_audit", "federation.rounds=1"], ["cache.enabled=true", f"cache.dir={tmp_path}"]
    play(*same, *cached, out="first")
    assert timeless(play(*same, *cached, change).records) == timeless(play(*same, change, out="alone").records)
