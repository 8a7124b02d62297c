import json
import socket

import pytest

import stepwell
from tests.frameworks.stored import only_run, points, runs, steps
from tests.programs import python
from tests.redirects.redirected import redirected

SCRIPT = """
    import json, keras, numpy, wandb
    from stepwell_integrations.keras import StepwellCallback
    from wandb.integration.keras import WandbMetricsLogger, WandbModelCheckpoint

    x = numpy.random.default_rng(0).random((8, 2))
    model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.25), "mse")
    data = dict(x=x, y=x[:, 0], batch_size=4, verbose=0)
    with wandb.init(project="wandb"):
        callbacks = [WandbMetricsLogger(), WandbModelCheckpoint("model.keras")]
        model.fit(**data, epochs=2, callbacks=callbacks)

    callbacks = [StepwellCallback("p", log_every_n_batches=2)]
    first = model.fit(**data, epochs=2, validation_data=(x, x[:, 1]), callbacks=callbacks)
    more = model.fit(**data, initial_epoch=2, epochs=3, callbacks=callbacks)
    tested = model.evaluate(**data, callbacks=callbacks)
    print(json.dumps([first.history, more.history, tested]))
    crash = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: 1 / 0)
    model.fit(**data, epochs=2, callbacks=[*callbacks, crash])
"""


def test_fits_are_stored_by_the_callback_and_by_wandbs():
    first, more, tested = json.loads(redirected(SCRIPT, status=1).stdout)
    run, crashed = runs()
    assert points(run, "train/loss") == list(enumerate(first["loss"] + more["loss"]))
    assert points(run, "val/loss") == list(enumerate(first["val_loss"]))
    assert points(run, "test/loss") == [(2, pytest.approx(tested))]
    assert steps(run, "batch/loss") == [2, 4, 6]
    assert (run.config["model/num_parameters"], run.summary["train/learning_rate"]) == (3, 0.25)
    assert (run.status, crashed.status, steps(crashed, "train/loss")) == ("finished", "failed", [0])

    run = only_run("wandb")
    assert steps(run, "epoch/loss", "wandb") == [0, 1]
    assert stepwell.Project("wandb").artifact(f"run_{run.id}_model").version == "v1"


def test_only_the_first_rank_logs(monkeypatch):
    script = """
        import os, keras, numpy, torch
        from stepwell_integrations.keras import StepwellCallback

        rank = int(os.fork() == 0)
        torch.distributed.init_process_group("gloo", f"file://{os.getcwd()}/group", None, 2, rank)
        model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        data = dict(x=numpy.eye(2), y=numpy.ones(2), verbose=0)
        callbacks = [StepwellCallback("p", log_every_n_batches=1)]
        model.fit(**data, epochs=2, callbacks=callbacks)
        model.evaluate(**data, callbacks=callbacks)
        assert rank or os.wait()[1] == 0
    """
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))  # the loopback
    python(script)
    assert steps(only_run(), "train/loss") == [0, 1]
