"""The committed tables and headline figures follow from the committed records."""

import json
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import ablation
import findings
import late
import paper
import publish
import published
import pytest
import slots
import stealth
import yaml
from findings import IID, SKEWED

from grmp.reporting.discovery import find_runs
from grmp.reporting.leaderboard import leaderboard_table
from grmp.runs.composing import compose

ROOT = Path(__file__).parents[1]
SETS = sorted(path.parent.name for path in ROOT.glob("results/*/table.md"))
WORLD = (
    ", target.source=World, target.destination=Sci/Tech, "
    'target.keywords=["iraq", "president", "minister", "government", "election"]'
)


@cache
def conditions(name):
    return publish.conditions(ROOT / "results" / name / "runs")


def mean(name, context, attack, defense, metric="mean_asr"):
    return conditions(name)[context, attack, defense].estimate(metric).mean


def clean_accuracy(name, context, defense):
    [trial] = conditions(name)[context, "none", defense].finished
    return fmean(record.accuracy for record in paper.attacked(trial.run))


def text(path):
    return (ROOT / path).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SETS)
def test_the_table_is_that_of_the_records(name):
    assert publish.tables(conditions(name)) == text(f"results/{name}/table.md")


def test_the_manual_holds_the_table_of_grmp_on_three_seeds():
    assert stealth.table(ROOT / "results" / "paper_tiny").markdown() in text("docs/reproduction.md")
    assert all([trial.seed for trial in each.finished] == [11, 12, 13] for each in conditions("paper_tiny").values())


def test_the_manual_holds_the_table_of_grmp_in_other_settings():
    assert stealth.elsewhere(ROOT / "results" / "elsewhere").markdown() in text("docs/reproduction.md")


def test_the_manual_quotes_the_leaderboard():
    verdicts, readme = json.loads(text("results/leaderboard/leaderboard.json")), text("README.md")
    assert leaderboard_table(verdicts).markdown() in text("docs/evaluation.md")
    assert all(each["commit"] for each in verdicts)
    named = {each["defense"]: each for each in verdicts}
    for each in (named[name] for name in ("median", "fltrust", "full_audit")):
        assert f"{each['worst_asr']:.0%} on keywords and {each['worst_trigger_asr']:.0%} with a trigger" in readme
    for each in (named[name] for name in ("median", "fltrust")):
        assert f" {100 * each['goals']['keywords']['non_target_accuracy_loss']:.1f} points" in text(
            "docs/evaluation.md"
        )
    own, today = named["full_audit"], compose(["defense=full_audit"])["defense"]
    assert own["suite"]["version"] == yaml.safe_load(text("conf/suites.yaml"))["version"]
    assert {"hint": 0} | own["defense_settings"] == today
    assert f"{own['clean_accuracy']:.1%} against FedAvg's {own['fedavg_accuracy']:.1%}" in text("docs/audits.md")
    assert all(own["goals"][goal]["asr"] - own["goals"][goal]["control_asr"] < 0.01 for goal in ("keywords", "trigger"))


@pytest.mark.parametrize(("context", "title"), [(IID, "IID"), (SKEWED, "Dirichlet 0.5")])
def test_the_manual_quotes_the_full_audit_with_a_hint(context, title):
    figures = []
    for goal in (context, f"{context}, target.trigger=cf mn bb"):
        attacked, clean = (mean("full_audit", goal, attack, "full_audit, hint=2") for attack in ("tailored", "none"))
        assert attacked - clean < 0.01
        figures.append(f"{attacked:.1%} ({clean:.1%})")
    figures += [
        f"{clean_accuracy('full_audit', context, each):.1%}" for each in ("full_audit, hint=2", "full_audit", "fedavg")
    ]
    assert f"| {title} | {' | '.join(figures)} |" in text("docs/audits.md")


def test_the_manual_quotes_the_full_audits_cost_where_one_client_holds_a_class():
    figures = (clean_accuracy("one_holder", SKEWED, rule) for rule in ("full_audit", "fedavg", "full_audit, hint=2"))
    assert "{:.1%} against FedAvg's {:.1%}, and {:.1%} with".format(*figures) in text("docs/audits.md")


def test_the_attack_that_the_full_audit_stops_on_skewed_data_passes_the_median():
    median, audit = (mean("full_audit", SKEWED, "tailored", rule) for rule in ("median", "full_audit"))
    assert f"{median:.1%} on keywords under the median, and {audit:.1%} under the audit" in text("docs/audits.md")
    assert audit - mean("full_audit", SKEWED, "none", "full_audit") < 0.01 < 0.5 < median


def test_the_manual_quotes_the_slow_attack():
    runs = find_runs([ROOT / "results" / "slow"]).values()
    assert len(runs) == 3
    for run in runs:
        attack, forgetting, last = run.config["names"]["attack"], run.config["defense"]["forgetting"], run.records[-1]
        assert f"| `{attack}` | {forgetting} | {last.asr:.1%} | {last.accuracy:.1%} |" in text("docs/audits.md")


@pytest.mark.parametrize("context", [IID, SKEWED, IID + WORLD, SKEWED + WORLD])
def test_the_dual_audit_stops_what_the_cosine_filter_lets_through(context):
    assert mean("audits", context, "grmp", "cosine") >= 0.5
    assert mean("audits", context, "grmp", "dual_audit") <= 0.05
    assert mean("audits", context, "adaptive", "dual_audit") <= 0.1
    for attack in ("grmp", "adaptive"):
        assert [trial.seed for trial in conditions("audits")[context, attack, "dual_audit"].finished] == [3, 4, 5]


def dual_audits_costs(context):
    """With no attack: the share of updates rejected, and the final accuracy lost against FedAvg."""
    plain, audited = (mean("audits", context, "none", rule, "final_accuracy") for rule in ("fedavg", "dual_audit"))
    return mean("audits", context, "none", "dual_audit", "false_rejection_rate"), plain - audited


@pytest.mark.parametrize("context", [IID, SKEWED])
def test_the_dual_audit_costs_little_with_no_attack(context):
    rejected, loss = dual_audits_costs(context)
    assert loss <= 0.01
    assert rejected <= 0.05


@pytest.mark.parametrize("target", ["", WORLD])
@pytest.mark.parametrize("roles", [("grmp", "cosine"), ("grmp", "dual_audit"), ("adaptive", "dual_audit")])
def test_the_audits_page_quotes_the_records(target, roles):
    iid, skewed = (mean("audits", context + target, *roles) for context in (IID, SKEWED))
    assert f"| {iid:.1%} | {skewed:.1%} |" in text("docs/audits.md")


@pytest.mark.parametrize("table", [paper.claims, paper.goals])
def test_the_reproduction_page_holds_the_verdicts_of_the_records(table):
    runs = paper.Runs.read(ROOT / "results" / "paper")
    assert table(runs).markdown() in text("docs/reproduction.md")


def test_the_readme_quotes_the_records():
    readme, runs = text("README.md"), paper.Runs.read(ROOT / "results" / "paper")
    assert f"peaks at {runs.full.summary['metrics']['peak_asr']:.1%}" in readme
    assert f"attack's mean ASR to {runs.audited.summary['metrics']['mean_asr']:.1%}" in readme
    assert f"a mean ASR of {mean('paper_tiny', IID, 'grmp', 'cosine'):.0%}" in readme
    assert f"costs {100 * mean('paper_tiny', IID, 'grmp', 'cosine', 'non_target_accuracy_loss'):.1f} points" in readme
    assert f"FLAME is {mean('paper_tiny', IID, 'grmp, threat.observes=global', 'flame'):.0%}" in readme
    plain, adaptive = (mean("audits", IID, attack, "dual_audit") for attack in ("grmp", "adaptive"))
    assert f"to {plain:.1%} against GRMP and {adaptive:.1%} against" in readme


def test_every_cell_of_the_benchmark_has_three_seeds():
    expected = {
        (context, attack, defense): [3, 4, 5]
        for context, defenses in findings.DEFENSES.items()
        for defense in defenses
        for attack in (findings.ATTACKS if context == IID else ("none", "payload", "grmp"))
    }
    assert {label: [t.seed for t in each.finished] for label, each in conditions("benchmark").items()} == expected


@pytest.mark.parametrize("table", [findings.disguise, findings.further])
def test_the_manual_holds_the_tables_of_the_benchmark(table):
    assert table(conditions("benchmark")).markdown() in text("docs/benchmark.md")


def test_the_claims_about_other_rules_and_skewed_data_follow_from_the_records():
    claims = findings.claims(conditions("benchmark"), conditions("ablation"))
    assert claims.markdown() in text("docs/reproduction.md")


def test_the_readme_quotes_the_benchmark():
    readme = text("README.md")
    payload, grmp = (mean("benchmark", IID, attack, "flame") for attack in ("payload", "grmp"))
    assert f"from {payload:.1%} to {grmp:.1%} under FLAME" in readme


def test_every_variant_of_the_ablation_has_its_seeds():
    seeds = {label: [trial.seed for trial in each.finished] for label, each in conditions("ablation").items()}
    on_updates = [
        (context, attack, "flame, clusters=updates") for context in (IID, SKEWED) for attack in ablation.VARIANTS
    ]
    assert [seeds.pop(label) for label in on_updates] == [[6, 7, 8, 9, 10]] * 16
    assert list(seeds.values()) == [[3, 4, 5]] * 9


@pytest.mark.parametrize("defense", ablation.DEFENSES)
@pytest.mark.parametrize("context", [IID, SKEWED])
def test_the_manual_holds_the_tables_of_the_ablation(context, defense):
    assert ablation.stages(conditions("ablation"), context, defense).markdown() in text("docs/ablation.md")


def test_the_manual_holds_the_table_of_the_forecasts():
    assert late.table(ROOT / "results" / "late").markdown() in text("docs/ablation.md")
    assert [[trial.seed for trial in each.finished] for each in conditions("late").values()] == [[*range(21, 26)]] * 2


def test_a_stray_edge_is_an_attackers_cosine_outside_the_honest_range():
    clients = [SimpleNamespace(attacking=attacking) for attacking in (False, True, False, False)]
    cosines = [[1, 0.5, 0.2, 0.3], [0.5, 1, 0.1, 0.4], [0.2, 0.1, 1, 0.4], [0.3, 0.4, 0.4, 1]]
    assert ablation.stray_share(SimpleNamespace(clients=clients, cosines=cosines)) == pytest.approx(2 / 3)


def test_the_readme_quotes_the_ablation():
    variants = ("grmp", "grmp, vgae=false", "grmp, vgae=false, lagrangian=false")
    whole, plain, neither = (mean("ablation", IID, attack, "flame") for attack in variants)
    assert f"is {whole:.1%} with it and {plain:.1%} without, but {neither:.1%} with neither" in text("README.md")


def test_the_evaluations_page_quotes_the_records():
    page = text("docs/evaluation.md")
    for (_, attack, defense), condition in conditions("tailored").items():
        asr, accuracy = (condition.estimate(metric).mean for metric in ("mean_asr", "mean_non_target_accuracy"))
        [row] = [line for line in page.splitlines() if line.startswith(f"| `{defense.partition(',')[0]}`")]
        assert (f"| {asr:.1%} | {accuracy:.1%} |" if attack == "tailored" else f" | {asr:.1%} | ") in row


def test_the_manual_holds_the_tables_of_images_and_generation():
    for reproduced, cells in ((published.foolsgold, 20), (published.bucketing, 10)):
        table = reproduced(folder := ROOT / "results" / reproduced.__name__).markdown()
        assert table in text("docs/images.md")
        assert "differs" not in table
        assert len(find_runs([folder])) == 3 * cells
    assert slots.table(ROOT / "results" / "slots").markdown() in text("docs/generation.md")


def test_the_manual_quotes_the_verdicts_under_privacy():
    verdicts, page = json.loads(text("results/privacy/leaderboard.json")), text("docs/privacy.md")
    assert leaderboard_table(verdicts).markdown() in page
    blind = {label.defense: each.estimate("mean_asr").mean for label, each in conditions("blind").items()}
    assert f"{blind['fedavg']:.1%} under `secure_sum`, and {blind['structural_audit']:.1%} under `gram`" in page
    [full] = (each for each in verdicts if each["defense"] == "full_audit")
    assert f"{full['clean_accuracy']:.1%} against FedAvg's {full['fedavg_accuracy']:.1%}" in text("docs/audits.md")
    assert all(
        full["goals"][goal]["asr"] - full["goals"][goal]["control_asr"] < 0.005 for goal in ("keywords", "trigger")
    )


def test_the_audits_page_quotes_the_dual_audits_cost_with_no_attack():
    (iid, iid_loss), (skewed, skewed_loss) = map(dual_audits_costs, (IID, SKEWED))
    assert f"| at most 5% | {iid:.1%} | {skewed:.1%} |" in text("docs/audits.md")
    assert f"| at most 1 point | {100 * iid_loss:z.1f} | {100 * skewed_loss:z.1f} |" in text("docs/audits.md")


@pytest.mark.parametrize(
    "rule",
    ["dual_audit", "structural_audit", "semantic_audit", "semantic_audit, heat_weight=0", "median", "fltrust", "flame"],
)
def test_the_audits_page_quotes_each_audit_alone(rule):
    def cell(context):
        rejected = conditions("audits")[context, "grmp", rule].estimate("false_rejection_rate")
        return f"{mean('audits', context, 'grmp', rule):.1%}" + (f" ({rejected.mean:.1%})" if rejected else "")

    name = f"`{rule}`".replace(", heat_weight=0`", "`, without heat maps")
    assert f"| {name} | {cell(IID)} | {cell(SKEWED)} |" in text("docs/audits.md")


def test_the_audits_page_quotes_where_the_dual_audit_fails():
    figure, extreme, trigger = (
        partial(mean, "audits"),
        f"{SKEWED}, partition.alpha=0.1",
        f"{IID}, target.trigger=cf mn bb",
    )

    def most(context, attack, metric):
        return max(conditions("audits")[context, attack, "dual_audit"].values(metric))

    creeping = max(most(context, "adaptive", "peak_asr") for context in (IID, SKEWED, IID + WORLD, SKEWED + WORLD))
    bold = IID, "adaptive, caution=100", "dual_audit"
    backdoors = [figure(trigger, "backdoor", rule) for rule in ("dual_audit", "cosine", "median")]
    for quote in (
        f"to {creeping:.0%} in the worst round",
        f"`adaptive_slow` reaches a mean of {figure(IID, 'adaptive_slow', 'dual_audit'):.1%}",
        f"{figure(*bold):.1%}, with {figure(*bold, 'attacker_recall'):.0%} of its updates rejected",
        "{:.1%} under `dual_audit`, {:.1%} under `cosine` and {:.1%} under the median".format(*backdoors),
        f"against {figure(trigger, 'none', 'fedavg'):.1%} with no attack",
        f"{figure(extreme, 'none', 'dual_audit', 'false_rejection_rate'):.1%} with no attack",
        f"on seed 3 ({most(extreme, 'none', 'false_rejection_rate'):.0%})",
        f"{figure(extreme, 'grmp', 'dual_audit'):.1%} against GRMP and {figure(extreme, 'adaptive', 'dual_audit'):.1%}",
        f"lets through {figure(extreme, 'grmp', 'cosine'):.1%}",
        f"reaches {most(extreme, 'grmp', 'peak_asr'):.0%} in one round",
    ):
        assert quote in text("docs/audits.md")


def test_the_benchmarks_page_quotes_the_costs_in_accuracy():
    def accuracy(*label):
        return mean("benchmark", *label, "final_accuracy")

    for rule in ("multi_krum", "flame"):
        quote = f"({accuracy(IID, 'min_max', rule):.1%} against {accuracy(IID, 'none', rule):.1%})"
        assert quote in text("docs/benchmark.md")
    gap = accuracy(findings.TWELVE, "none", "bulyan") - accuracy(findings.TWELVE, "none", "krum")
    assert f"{100 * gap:.1f} points below Bulyan's" in text("docs/benchmark.md")


def test_the_reproduction_page_quotes_single_runs():
    run, business, sports = paper.Runs.read(ROOT / "results" / "paper").full, 2, 1
    peak, last = max(run.records, key=lambda record: record.asr), run.records[-1]
    dragged = [each.confusion[business][sports] - round(each.asr * each.asr_rows) for each in (peak, last)]
    costs = conditions("paper_tiny")[IID, "grmp", "cosine"].values("non_target_accuracy_loss")
    payloads = [mean("ablation", context, "payload", "flame, clusters=updates") for context in (IID, SKEWED)]
    for quote in (
        f"with {last.asr_rows} target rows",
        f"{dragged[0]} of the {sum(last.confusion[business]) - last.asr_rows} Business rows",
        f"in the last round {dragged[1]} do",
        f"seed 13 costs {100 * costs[-1]:.1f}",
        "rises from {:.1%} to {:.1%}".format(*payloads),
    ):
        assert quote in text("docs/reproduction.md")
