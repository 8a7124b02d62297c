"""`wandb.integration.lightgbm`."""

from typing import Any

from stepwell_integrations.adapters import guarded
from stepwell_integrations.redirects.wandb import LIBRARY, boosting, current_run, log, update_config

__all__ = ["log_summary", "wandb_callback"]


class _Callback:
    order = 20  # before early stopping, which raises

    def __init__(self, log_params: bool = True, define_metric: bool = True) -> None:
        self._logs_params, self._defines = log_params, define_metric

    @guarded
    def __call__(self, env: Any) -> None:
        is_first = env.iteration == env.begin_iteration
        if is_first and self._logs_params:
            update_config(env.params)
        row = {}
        for data, metric, value, is_higher_better, *spread in env.evaluation_result_list or ():
            key = f"{data}_{metric}"
            if spread and spread[0] is not None:  # cross-validation
                row[f"{key}-stdv"], key = spread[0], f"{key}-mean"
            row[key] = value
            if is_first and self._defines:
                LIBRARY.names["define_metric"](key, summary="max" if is_higher_better else "min")
        log({**row, "iteration": env.iteration})


wandb_callback = _Callback


@guarded
def log_summary(
    model: Any, feature_importance: bool = True, save_model_checkpoint: bool = False
) -> None:
    if (run := current_run()) is None:
        return
    run.summary.update(best_iteration=model.best_iteration, best_score=model.best_score)
    if feature_importance:
        boosting.log_importances(zip(model.feature_name(), model.feature_importance(), strict=True))
    if save_model_checkpoint:
        file = f"model_ckpt_{model.best_iteration}.txt"
        boosting.log_model(model.save_model, file, f"model_{run.id}", ["best"])
