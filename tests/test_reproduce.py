import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from socialrec_spark.cli.main import socialrec
from socialrec_spark.cli.params import read_config
from socialrec_spark.engine.filesystem import Location
from socialrec_spark.errors import InputError
from socialrec_spark.evaluation import trials as runner
from socialrec_spark.evaluation.papers.merp import experiments as merp
from socialrec_spark.evaluation.papers.merp import page as merp_page
from socialrec_spark.evaluation.papers.merp import published as merp_published
from socialrec_spark.evaluation.papers.spmf import experiments as spmf
from socialrec_spark.evaluation.papers.spmf import page as spmf_page
from socialrec_spark.evaluation.papers.spmf import published as spmf_published
from socialrec_spark.evaluation.papers.study import Fits, Plan, all_hold, papers_params
from socialrec_spark.evaluation.report import ReportFolder
from socialrec_spark.evaluation.reproduce import reproduce
from socialrec_spark.evaluation.trials import Result, Trials
from socialrec_spark.graph.spectral import spectral
from socialrec_spark.ml.registry import estimator_for
from tests.made_up_sets import tiny, with_ids, write_set

PLAN = Plan(quick=True, repeats=2, seed=0)


def in_process(data):
    return Trials(None, with_ids(data), k=None)


@pytest.fixture(scope="module")
def spmf_study():
    return spmf.measure("ciao", in_process(tiny()), PLAN)


@pytest.fixture(scope="module")
def merp_studies():
    with pytest.MonkeyPatch.context() as patch:
        # Walks need a JVM, and have tests of their own.
        patch.setattr(runner, "embed", lambda _, graph, settings: spectral(graph, settings))
        plan = replace(PLAN, repeats=1)
        return {
            name: merp.measure(name, in_process(tiny(count)), plan)
            for name, count in {"yelp": 30, "epinions": 20}.items()
        }


def verdicts(findings):
    return {claim.text: claim.holds for claim in findings.claims}


def with_errors(fits, label, factor):
    """As if each of a method's errors were multiplied by `factor`."""

    def scaled(sums):
        return sums | {
            "absolute": np.multiply(sums["absolute"], factor),
            "squared": np.multiply(sums["squared"], factor**2),
        }

    return Fits(
        [
            replace(each, bucket_sums=scaled(each.bucket_sums)) if each.label == label else each
            for each in fits.results
        ]
    )


@pytest.mark.parametrize("paper", ["spmf", "merp"])
def test_the_papers_settings_are_a_config_for_train(paper):
    name, params = read_config(str(Path(__file__).parents[1] / "conf" / f"{paper}-paper.toml"))
    assert (name, params) == (paper, papers_params(paper))
    assert estimator_for(name, **params).algorithm() != estimator_for(name).algorithm()


def test_the_published_tables_give_the_gains_that_the_papers_print():
    spmf_table, merp_table = spmf_published.TABLE_2, merp_published.TABLE_1
    gain = spmf_table["epinions", "Useravg", "mae"] / spmf_table["epinions", "SPMF-MNAR", "mae"] - 1
    assert gain == pytest.approx(0.1841, abs=1e-4)
    gains = [
        1 - merp_table["epinions", r, "MERP", "mae"] / merp_table["epinions", r, "PMF", "mae"]
        for r in merp.RATIOS
    ]
    assert gains == pytest.approx([0.0501, 0.0583, 0.0659, 0.0541], abs=1e-4)


def test_spmf_has_every_table_and_figure(spmf_study):
    page, _, tables = spmf_page.findings(
        {"ciao": spmf_study, "epinions": replace(spmf_study, name="epinions")}, PLAN
    )
    errors = tables["table2_errors"].set_index(["dataset", "method", "metric"])
    assert errors.published.dropna().drop(spmf.PAPERS, level="method").to_dict() == spmf_published.TABLE_2
    folds = [result.metrics["all"] for result in spmf_study.errors.of("PMF")]
    mean = np.average([fold["mae"] for fold in folds], weights=[fold["rows"] for fold in folds])
    assert len(folds) == 2 and errors.value["ciao", "PMF", "mae"] == pytest.approx(mean)
    assert re.search(rf"\| PMF \| \**{mean:.4f}\** \| 0.7672 \| \S+ \| \+8.65% \|", page.markdown())

    eta0 = tables["table3_eta"].query("dataset == 'ciao' and eta == 0").set_index("source")["mean"]
    assert eta0[spmf.OURS] == pytest.approx(
        np.mean([each.last_round["eta0"] for each in spmf_study.errors.of(spmf.OURS)]), rel=0.1
    )
    assert eta0[spmf.PAPERS] > 2 * eta0[spmf.OURS]
    sweep = tables["figure5_c"].query("dataset == 'ciao' and metric == 'mae'").set_index("c").value
    assert sweep[0.5] == pytest.approx(errors.value["ciao", spmf.OURS, "mae"]) and sweep.is_unique
    assert tables["figure4_ndcg"].value.between(0, 1).all()
    assert page.html().count("<img") == 7 and page.markdown().count("Not comparable by number") == 4


def test_spmf_verdicts_follow_the_results(spmf_study):
    def judged(factor):
        study = replace(spmf_study, errors=with_errors(spmf_study.errors, spmf.OURS, factor))
        found = {claim.text: claim.holds for claim in spmf_page.claims({"ciao": study})}
        return {holds for text, holds in found.items() if re.search("errors|lowest (MAE|RMSE)", text)}

    assert (judged(0.3), judged(3)) == ({True}, {False})


def test_a_failed_fit_is_shown_and_leaves_its_claims_open(spmf_study):
    kept = [each for each in spmf_study.errors.results if each.label != spmf.OURS]
    failed = Fits([*kept, Result(spmf.OURS, "fold 1 of 5", error="it diverged")])
    findings = spmf_page.findings({"ciao": replace(spmf_study, errors=failed)}, PLAN)
    assert "SPMF-MNAR failed on Ciao: it diverged" in findings.page.html()
    assert verdicts(findings)["SPMF-MNAR has the lowest MAE."] is None


def test_merp_has_every_table_and_figure(merp_studies):
    page, _, tables = merp_page.findings(merp_studies, PLAN)
    errors = tables["table1_errors"].set_index(["dataset", "ratio", "method", "metric"])
    ours = merp_studies["epinions"].errors[60].of("MERP")[0]
    assert ours.split.startswith("60%")
    assert errors.value["epinions", 60, "MERP", "rmse"] == pytest.approx(ours.metrics["all"]["rmse"])
    assert f"{ours.metrics['all']['rmse']:.4f} (1.0757)" in page.markdown().replace("**", "")
    assert errors.groupby("dataset").comparable.any().to_dict() == {"epinions": True, "yelp": False}
    assert page.markdown().count("another cut") == 1 and page.html().count("<img") == 2
    assert set(tables["figure2_embeddings"].method) == set(merp.STRATEGIES)
    assert tables["figure3_dimensions"].query("metric == 'rmse'").value.nunique() == 2 * len(
        merp.QUICK_DIMENSIONS
    )


def test_merp_verdicts_follow_the_results(merp_studies):
    def judged(factor):
        def changed(by_setting, label):
            return {setting: with_errors(fits, label, factor) for setting, fits in by_setting.items()}

        studies = {
            name: merp.Study(
                name,
                s.sizes,
                changed(s.errors, "MERP"),
                changed(s.strategies, merp.BFS),
                changed(s.dimensions, "MERP"),
            )
            for name, s in merp_studies.items()
        }
        return {claim.holds for claim in merp_page.claims(studies) if re.search("beats|reaches", claim.text)}

    assert (judged(0.3), judged(3)) == ({True}, {False})
    alone = verdicts(merp_page.findings({"yelp": merp_studies["yelp"]}, PLAN))
    assert alone["MERP reaches the errors of Table 1."] is alone["MERP gains more on sparser data."] is None


def test_a_sweep_peaks_only_where_it_is_clearly_best(spmf_study):
    same = spmf_study.errors.of("Bias")
    flat = Fits([replace(result, label=label) for label in "abc" for result in same])
    peaked = with_errors(flat, "b", 0.9)
    assert [sweep.peaks_at("b", "mae") for sweep in (flat, peaked, with_errors(peaked, "c", 0.8))] == [
        False,
        True,
        False,
    ]


def test_one_failure_settles_a_claim():
    assert [all_hold(each) for each in ([True], [True, None], [None, False], [])] == [True, None, False, None]


def test_the_command_writes_its_files_and_goes_on_where_it_stopped(spark, tmp_path, monkeypatch):
    write_set(tmp_path / "data" / "ciao")
    monkeypatch.setattr(spmf, "QUICK_C_VALUES", (0.5,))
    out, data = tmp_path / "out", tmp_path / "data"
    flags = ["reproduce", "spmf", "--quick", "--data-dir", str(data), "--out", f"file:{out}"]
    result = CliRunner().invoke(socialrec, flags, catch_exceptions=False)
    first = json.loads((out / "results.json").read_text())
    assert "Tang, Gao and Liu" in result.stderr and result.stdout.endswith("out/report.html\n")
    assert first["data"]["ciao"]["ratings"] == tiny().ratings
    assert pd.read_csv(out / "table2_errors.csv").value.notna().all()
    assert all(f"{claim['verdict']}: {claim['text']}" in result.stdout for claim in first["claims"])

    lost, *kept = sorted((out / "trials").iterdir())
    lost.unlink()
    written = [file.stat().st_mtime_ns for file in kept]
    reproduce("spmf", str(out), dataDir=data, quick=True)
    assert lost.exists() and written == [file.stat().st_mtime_ns for file in kept]
    assert json.loads((out / "results.json").read_text()) == first


def test_bad_arguments_are_refused_before_any_fit(spark, tmp_path):
    write_set(tmp_path / "ciao")
    ReportFolder(Location(spark, tmp_path / "other")).claim({"command": "tune"})
    for paper, arguments, message in [
        ("als", {}, "must be one of spmf, merp"),
        ("spmf", {"repeats": 6}, "from 1 to 5"),
        ("spmf", {"quick": False}, "epinions/train.txt does not exist"),
        ("spmf", {"out": str(tmp_path / "ciao")}, "already holds files"),
        ("spmf", {"out": str(tmp_path / "other")}, "another command"),
    ]:
        with pytest.raises(InputError, match=message):
            reproduce(paper, **{"out": str(tmp_path / "out"), "dataDir": tmp_path, "quick": True} | arguments)
    assert not (tmp_path / "out").exists() and len(list((tmp_path / "ciao").iterdir())) == 3
