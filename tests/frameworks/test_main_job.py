"""Both frameworks into one project, then the specification's queries and a Parquet export."""

import json

import duckdb
import lightning
import pytest

from stepwell_integrations import transformers
from stepwell_integrations.lightning import StepwellLogger
from tests.frameworks.lightning_models import QUIET, Model
from tests.frameworks.transformers_models import trainer
from tests.programs import cli

pytestmark = pytest.mark.filterwarnings("ignore")


def ask(query):
    return json.loads(cli("query", "project", "-p", "p", "--json", "--sql", query).stdout)["rows"]


def test_train_query_and_export():
    fit = lightning.Trainer(logger=StepwellLogger("p", "run-1"), **{**QUIET, "max_epochs": 1})
    fit.fit(Model(lr=0.25))
    tuned = trainer(transformers.StepwellCallback("p", "run-2"), max_steps=40, logging_steps=20)
    tuned.train()

    tables = ask("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
    assert {"metrics", "configs", "alerts", "artifacts"} <= {row["name"] for row in tables}
    latest = "SELECT run_name, MAX(step) AS last_step FROM metrics GROUP BY run_name"
    assert ask(f"{latest} ORDER BY last_step DESC") == [
        {"run_name": "run-2", "last_step": 40},
        {"run_name": "run-1", "last_step": fit.global_step - 1},
    ]
    assert ask("SELECT COUNT(*) AS num_alerts FROM alerts") == [{"num_alerts": 0}]
    alerts = "SELECT timestamp, run_name, level, title, step FROM alerts"
    assert ask(f"{alerts} ORDER BY timestamp DESC LIMIT 20") == []
    rows = "SELECT timestamp, step, metrics FROM metrics WHERE run_name = 'run-1'"
    assert json.loads(ask(f"{rows} ORDER BY step DESC LIMIT 5")[0]["metrics"])["epoch"] == 0
    configs = ask("SELECT run_name, created_at, config FROM configs ORDER BY created_at DESC")
    assert [json.loads(row["config"]).get("lr") for row in configs] == [None, 0.25]
    assert "log_id" in [row["name"] for row in ask("PRAGMA table_info(metrics)")]

    cli("export", "-p", "p", "--to", "exported")
    losses = """SELECT step, "train/loss" FROM 'exported/p.parquet'
        WHERE run_name = 'run-2' AND "train/loss" IS NOT NULL"""
    logged = [(row["step"], row["loss"]) for row in tuned.state.log_history if "loss" in row]
    assert duckdb.sql(losses).fetchall() == logged
    assert len(logged) == 2
