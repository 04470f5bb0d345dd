"""When lavapipe really runs a batch, which is a choice apart from the simulated clock."""

from __future__ import annotations

import enum

from gpasim.native.vulkan.batch import Batch
from gpasim.world.world import World


class Moment(enum.Enum):
    """Where a batch has got to in simulated time."""

    SUBMITTED = enum.auto()
    """Its waits need not be met yet."""
    STARTED = enum.auto()
    ENDED = enum.auto()
    """Its signals come next."""


class RunPolicy:
    """Runs each batch at the end of its simulated time. Get it from `world.part`.

    Whatever this says, a batch runs no later than its results are needed: by the host, once that
    has learnt of it or of an event or a query in it; by a present; by a batch that is ordered after
    it; or by the simulation, for the counts of its indirect work.
    """

    def __init__(self, world: World) -> None:
        pass

    def is_due(self, batch: Batch, moment: Moment) -> bool:
        """Tell whether to run a batch now."""
        return moment is Moment.ENDED
