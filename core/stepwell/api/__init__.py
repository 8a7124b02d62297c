"""What users call: the kernel, the reader and the features, put together."""

from stepwell.kernel.state.registry import Feature, register
from stepwell.kernel.storage.location import Location


def _finish_imports(location: Location) -> None:
    if location.deliveries():
        from stepwell.transfer.delivery import resume_deliveries

        resume_deliveries(location)


register(Feature(on_replay=_finish_imports))
