"""`wandb.config`, where it behaves otherwise than a run's own."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

import stepwell
from stepwell_integrations.redirects.stand_ins import ignore


class Config(stepwell.Config):
    """Its copies have attributes too, and what a sweep has chosen cannot be overwritten."""

    _locked: Collection[str] = ()

    @classmethod
    def adopt(cls, config: stepwell.Config, locked: Mapping[str, Any]) -> None:
        config.update(locked)
        vars(config)["_locked"] = frozenset(locked)
        object.__setattr__(config, "__class__", cls)

    def update(
        self, settings: object = None, /, allow_val_change: object = None, **more: Any
    ) -> None:
        if self._locked:
            (wanted := stepwell.Config({}, ignore)).update(settings, **more)
            settings, more = {key: wanted[key] for key in wanted if key not in self._locked}, {}
        super().update(settings, **more)

    def __copy__(self) -> "Config":
        return Config(self, ignore)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Config":
        return Config(deepcopy(dict(self), memo), ignore)
