from deskfarm.analysis.comparison import RunResults, compare
from deskfarm.analysis.summary import summary_of
from deskfarm.cli.jobs import summaries
from deskfarm.core.spec import RunSpec
from deskfarm.evolution.ablations import Ablation, AblationTable
from deskfarm.evolution.estimate import Estimate
from deskfarm.evolution.evolve import EvolveSummary
from deskfarm.training.evaluations import Evaluation
from deskfarm.training.train import TrainSummary
from tests.support.results import made_up

PATCHY = made_up({"a": [1], "b": [None], "c": [None]})


def test_evolution_s_table_gives_ranges_and_says_that_its_gain_could_change(capsys):
    seed = RunResults("v0", RunSpec(), *made_up({"a": [0], "b": [1], "c": [1]}))
    compared = compare([seed, RunResults("v1", RunSpec(), *PATCHY)])
    rungs = [Ablation(label=run.name, run=run.name, summary=run.summary) for run in compared.runs]
    estimate = Estimate(builds=0, episodes=0, cost=0, seconds=0, is_measured=True)
    table = AblationTable(rungs=rungs, gain=compared.runs[1].difference)
    summaries.show_evolution(EvolveSummary(name="job", estimate=estimate, winner="v1", table=table))
    text = capsys.readouterr().out
    assert "33.3-100.0%" in text
    assert "binary -33.3 to +33.3%" in text
    assert "could change this verdict" in text


def test_training_s_table_gives_ranges(capsys):
    evaluation = Evaluation(step=1, version=1, run="job-v1", summary=summary_of(PATCHY[1]))
    summaries.show_train(
        TrainSummary(steps=1, model="m", weights="job@1", evaluations=[evaluation], best_step=1)
    )
    assert "33.3-100.0%" in capsys.readouterr().out
