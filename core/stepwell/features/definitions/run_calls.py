"""`run.define_metric`, and the summary that follows it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from stepwell.kernel.errors import NotFoundError, StoreError
from stepwell.kernel.notices import notify
from stepwell.kernel.state.sections import DEFINITIONS
from stepwell.kernel.tracking.current import current_run
from stepwell.kernel.tracking.live_run import LiveRun
from stepwell.kernel.tracking.summary import Summary

if TYPE_CHECKING:
    from stepwell.reading.views import RunView

_FLUSH_SECONDS = 5.0


class Metric(NamedTuple):
    """What `define_metric` returns. It can be another's `step_metric`, as in W&B."""

    name: str


class DefinitionCalls(LiveRun):
    _read_back: "tuple[bytes, int, RunView] | None" = None
    _summary_elsewhere: Mapping[str, Any] = {}  # the server's or the lake's, once it has been read

    def define_metric(
        self,
        name: str,
        step_metric: str | Metric | None = None,
        summary: str | None = None,
        goal: str | None = None,
        expr: str | None = None,
        *,
        step_sync: bool | None = None,
        hidden: bool | None = None,
        overwrite: bool | None = None,
    ) -> Metric:
        """Declare the x axis, summary or goal of a key or a glob, or with `expr` derive a metric.

        A call adds to what was declared for that name, unless it is to `overwrite` it.
        """
        from stepwell.features.definitions.arguments import checked_name, declared_fields
        from stepwell.reading.definitions import Definition, Definitions, project_key

        def warn(message: str) -> None:
            self._encoder.warnings.once(message, f"In define_metric({name!r}), {message}")

        name = checked_name(name)
        fields = declared_fields(name, step_metric, summary, goal, expr, warn)
        if hidden:
            warn("hidden=True has no effect: the metric is charted like any other.")
        with self._lock:
            merged = fields if overwrite else self._declared.get(name, {}) | fields
            if expr is not None:
                Definitions([self._declared, {name: fields}]).formula(name)  # raises if unsound
            self._declared.pop(name, None)
            self._declared[name] = merged
            vars(self).pop("_definition_of", None)
            self.update_section(DEFINITIONS, {name: merged})
            kept = {project_key(name, field): value for field, value in fields.items()}
            dropped = [project_key(name, f) for f in Definition._fields if f not in fields]
            self.update_section(DEFINITIONS, kept, dropped if overwrite else (), project_wide=True)
        return Metric(name)

    @property
    def summary(self) -> Summary:
        if not self._declared:
            return self._summary
        return _DeclaredSummary(self._summary, self._stored_value)

    @cached_property
    def _definition_of(self) -> Callable[[str], Any]:
        from stepwell.reading.definitions import Definitions

        return Definitions([self._declared]).of

    def _stored_value(self, key: str) -> Any:
        """Read a value that takes a whole curve, which `log()` does not keep. Else None."""
        from stepwell.reading.views import summary_value, summary_with_earlier

        definition = self._definition_of(key)
        if definition.summary in (None, "last", "none") and definition.expr is None:
            return None
        try:
            if not (view := self._stored_view()).is_partial:
                return summary_value(view, key)
            self._summary._values()  # which asks, the first time
            return summary_with_earlier(view, key, definition, self._summary_elsewhere.get(key))
        except (NotFoundError, StoreError, OSError) as error:
            self._encoder.warnings.once("unread", f"summary[{key!r}] is the last value: {error}")
            return None

    def _stored_view(self) -> "RunView":
        """Read the run back, once for each state: `dict(run.summary)` may ask for many keys."""
        from stepwell.reading.source import Source
        from stepwell.reading.views import views_of

        row, clock = self._summary._own.latest[0], self._clock
        if self._read_back and self._read_back[0] is row and self._read_back[1] == clock:
            return self._read_back[2]
        is_whole = self.flush(_FLUSH_SECONDS)
        with (source := Source(self._location)).open() as reading:
            [view] = views_of(source, [reading.find(self.id)])
        if is_whole:
            self._read_back = row, clock, view
        else:
            self._encoder.warnings.once("stale", "Declared summaries lack the latest rows.")
        return view


class _DeclaredSummary(Summary):
    """The same summary, but for the keys whose declared value is not simply the last."""

    __slots__ = ("_stored_value",)

    def __init__(self, summary: Summary, stored_value: Callable[[str], Any]) -> None:
        self.__dict__ = summary.__dict__
        self._stored_value = stored_value

    def __getitem__(self, key: str) -> Any:
        value = self._stored_value(key) if isinstance(key, str) else None
        return super().__getitem__(key) if value is None else value

    def __repr__(self) -> str:
        return repr(dict(self))


def define_metric(name: str, *arguments: Any, **options: Any) -> Metric:
    """Call `define_metric` on the current run."""
    run: DefinitionCalls | None = current_run()
    if run is None:
        notify(f"Ignoring define_metric({name!r}), since no run is open. Call it after init().")
        return Metric(name)
    return run.define_metric(name, *arguments, **options)
