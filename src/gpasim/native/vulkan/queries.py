"""Query pools: when each query has a result, and the values of timestamps."""

from __future__ import annotations

from gpasim.gpu.execution.device import Device
from gpasim.kernel.hangs.reasons import Reason
from gpasim.kernel.subjects import Subject
from gpasim.kernel.waitable import Waitable
from gpasim.native.vulkan.generated.enums import QueryResultFlagBits, QueryType
from gpasim.native.vulkan.places import Place


def value_bytes(flags: int) -> int:
    """Return the size of each number in results that are asked for with `flags`."""
    return 8 if flags & QueryResultFlagBits.IS_64 else 4


class QueryPool(Waitable):
    """A VkQueryPool, as the simulated GPU has left it."""

    def __init__(self, device: Device, kind: int, statistics: int) -> None:
        name = device.world.name("queries")
        super().__init__(device.kernel, Subject("query pool", name, device.subject))
        self.holds_timestamps = kind == QueryType.TIMESTAMP
        widths: dict[int, int] = {
            QueryType.PIPELINE_STATISTICS: statistics.bit_count(),
            QueryType.TRANSFORM_FEEDBACK_STREAM_EXT: 2,
        }
        self.width = widths.get(kind, 1)
        """The values in one result."""
        self.stamps: dict[int, int] = {}
        """The GPU's tick count at the end of each query that is available."""
        self.ended_at: dict[int, Place] = {}
        """The command buffer that has ended each of those."""
        self._device = device

    def reset(self, queries: range) -> None:
        """Make queries unavailable."""
        for query in queries:
            self.stamps.pop(query, None)
            self.ended_at.pop(query, None)

    def end(self, queries: range, by: Place, stamp: int | None) -> None:
        """Make queries available, as of now unless their `stamp` has been told already."""
        if stamp is None:
            stamp = self._device.timer.timestamp(self.kernel.ticks)
        self.stamps.update(dict.fromkeys(queries, stamp))
        self.ended_at.update(dict.fromkeys(queries, by))
        if self.waits:
            self.wake()

    async def wait(self, queries: range) -> None:
        """Wait until all of `queries` are available at once, or the device is lost."""

        def first_missing() -> int | None:
            return next((query for query in queries if query not in self.stamps), None)

        def why() -> Reason:
            ahead = [each for queue in self._device.queues for each, _ in queue.submissions()]
            text = f"waits for query {first_missing()} of {self}"
            return Reason(
                text if ahead else f"{text}, which nothing that was submitted ends", ahead
            )

        def is_over() -> bool:
            # Queries mostly end in order, so a look at the last one spares a look at all.
            return bool(self._device.lost) or (
                queries[-1] in self.stamps and first_missing() is None
            )

        while queries and not is_over():
            await self.wait_until(is_over, why)
