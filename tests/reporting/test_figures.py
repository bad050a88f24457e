import io
from dataclasses import replace

import matplotlib
import pytest
from matplotlib.text import Text
from reporting.generated_runs import client, record, settings, write_run

from grmp.reporting import style
from grmp.reporting.charts import effect_chart, mean_cosines, score_chart
from grmp.reporting.figures import draw_chart, draw_run
from grmp.reporting.graph_figure import update_graph


def words(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=20)
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def line(figure, label):
    [found] = [each for each in figure.axes[0].lines if each.get_label().startswith(label)]
    return list(found.get_ydata())


def test_a_run_gets_three_figures_and_matplotlib_stays_as_it_was(tmp_path):
    before = dict(matplotlib.rcParams.copy())
    paths = draw_run(write_run(tmp_path))
    names = ("figure4_accuracy_asr", "figure5_scores", "update_graph")
    assert paths == [tmp_path / "figures" / f"{name}.{kind}" for name in names for kind in ("pdf", "png")]
    assert [path.read_bytes()[1:4] for path in paths] == [b"PDF", b"PNG"] * 3
    assert b"/Type3" not in paths[0].read_bytes()
    assert {key for key, value in matplotlib.rcParams.copy().items() if value is not before[key]} == set()


def test_a_run_without_rounds_gets_none(tmp_path):
    assert draw_run(write_run(tmp_path, records=[], status="failed", error="No data.")) == []


def test_figure_4_shows_the_records(tmp_path):
    run = write_run(tmp_path)
    figure = draw_chart(run, effect_chart(run.records))
    assert line(figure, "ASR") == [each.asr for each in run.records]
    assert line(figure, "Accuracy") == [each.accuracy for each in run.records]
    text = words(figure)
    assert all(part in text for part in ("100 rows", "Trust phase", "rounds 6 to 13", "Generated data"))


def test_figure_5_marks_each_rejection(tmp_path):
    run = write_run(tmp_path, settings("payload"), data={"generated": False})
    figure = draw_chart(run, score_chart(run.records))
    rejected = [each.score for round in run.records for each in round.clients if not each.accepted]
    assert rejected
    assert line(figure, "Rejected") == rejected
    assert line(figure, "Threshold (its floor in 13 of 13") == [0.05] * 13
    assert "Generated" not in words(figure)


@pytest.mark.parametrize(("clients", "measure"), [(2, "Mean cosine"), (70, "Update norm")])
def test_a_rule_without_scores_in_one_clean_round(tmp_path, clients, measure):
    federation = {"federation.clients": clients, "federation.attackers": 0, "federation.rounds": 1}
    run = write_run(tmp_path, settings("none", "median", **federation))
    assert measure in words(draw_chart(run, score_chart(run.records)))
    assert "No attack" in words(draw_chart(run, effect_chart(run.records)))
    assert (update_graph(run) is None) == (clients > 64)


def test_dropped_updates_have_no_cosine(tmp_path):
    clients = [client(0), client(1), client(2, True, norm=None, accepted=False)]
    partly = record(1, clients=clients, cosines=[[1, 0.4, 0], [0.4, 1, 0], [0, 0, 0]])
    assert mean_cosines(partly) == [0.4, 0.4, None]
    run = write_run(tmp_path, records=[replace(partly, clients=clients[2:], cosines=[[0]])])
    assert "Rejected" in words(update_graph(run))
    assert "Update norm" in words(draw_chart(run, score_chart(run.records)))


@pytest.mark.parametrize("codes", [[[0.5]], [[0.5, 1.0], [0.5, 1.0]]])
def test_latent_codes_without_spread(tmp_path, codes):
    run = write_run(tmp_path)
    run.records[7].attack["latent"] = {"observed": codes, "attackers": codes[:1]}
    del run.records[8:]
    text = words(update_graph(run))
    assert "round 8" in text
    assert "(0% of variance)" in text


@pytest.mark.parametrize("label", [r"$\nothing{$", "_hidden", "a\x00b", r"\$x$"])
def test_users_text_is_drawn_as_it_is(label):
    figure = style.new_figure(2, 1)
    axes = figure.subplots()
    axes.plot([0], label=style.plain(label))
    assert len(axes.legend().get_texts()) == 1
    assert style.plain(label) in words(figure)
