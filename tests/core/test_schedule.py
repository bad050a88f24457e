import pytest
from tiny import set_up

from grmp.core.schedule import Schedule
from grmp.errors import InputError
from grmp.runs.composing import compose


@pytest.mark.parametrize(
    ("settings", "strengths"),
    [
        ({}, [1, 1, 1, 1, 1, 1]),
        ({"start_round": 3}, [0, 0, 1, 1, 1, 1]),
        ({"start_round": 2, "stop_round": 4}, [0, 1, 1, 1, 0, 0]),
        ({"start_round": 3, "stop_round": 3}, [0, 0, 1, 0, 0, 0]),
        ({"start_round": 2, "every": 3}, [0, 1, 0, 0, 1, 0]),
        ({"start_round": 2, "ramp_rounds": 4}, [0, 0.25, 0.5, 0.75, 1, 1]),
        ({"ramp_rounds": 1}, [1, 1, 1, 1, 1, 1]),
        ({"ramp_rounds": 2, "strength": 0.5}, [0.25, 0.5, 0.5, 0.5, 0.5, 0.5]),
        ({"ramp_rounds": 4, "every": 2}, [0.25, 0, 0.75, 0, 1, 0]),
        ({"strength": 0}, [0, 0, 0, 0, 0, 0]),
    ],
)
def test_strength_in_each_round(settings, strengths):
    assert [Schedule(**settings).strength_at(number) for number in range(1, 7)] == strengths


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("strength", 1.5),
        ("strength", float("nan")),
        ("start_round", 0),
        ("start_round", 2.5),
        ("stop_round", 2),
        ("ramp_rounds", -1),
        ("every", 0),
        ("every", "often"),
    ],
)
def test_impossible_schedule(key, value):
    with pytest.raises(InputError, match=f"attack.{key} must be"):
        Schedule(**{"start_round": 3} | {key: value})


def test_a_run_attacks_in_the_scheduled_rounds_alone(quick):
    schedule = ["attack.stop_round=5", "attack.every=2", "attack.ramp_rounds=2"]
    simulation = set_up(compose([*quick, "attack=ipm", "data.train_size=48", *schedule])).simulation
    records = [simulation.step() for _ in range(6)]
    assert [record.strength for record in records] == [0, 0.5, 0, 1, 0, 0]
    assert [sum(client.attacking for client in record.clients) for record in records] == [0, 2, 0, 2, 0, 0]
    assert [bool(record.attack) for record in records] == [False, True, False, True, False, False]
