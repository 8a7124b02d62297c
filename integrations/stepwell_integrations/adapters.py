"""What an adapter for a training framework is built from."""

from stepwell_integrations.frameworks.checkpoints import Checkpoints
from stepwell_integrations.frameworks.faults import guarded
from stepwell_integrations.frameworks.link import Bookmark, RunLink

__all__ = ["Bookmark", "Checkpoints", "RunLink", "guarded"]
