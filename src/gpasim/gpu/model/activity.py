"""What one piece of work does on the device, as named quantities."""

from __future__ import annotations

from gpasim.gpu.model.pipeline import PEAK


class Activity:
    """The quantities of one piece of work. Those that it does not name are 0.

    In a window, a quantity comes to its `amount` times the fraction of the work that ran, plus
    its `rate` times the cycles that this took. So instructions do not grow when the work is
    slowed, while the time that a stage is busy does.

    Quantities never overlap where events must add up: hits and misses are quantities, and
    requests are their sum. That is why identities survive rounding, in any window and pass.
    """

    __slots__ = ("amounts", "cycles", "rates")

    def __init__(self, cycles: float) -> None:
        self.cycles = max(cycles, 1.0)
        """How long the work takes alone at profiling clocks."""
        self.amounts: dict[str, float] = {}
        self.rates: dict[str, float] = {}

    def count(self, name: str, amount: float) -> int:
        """Add to a quantity that comes in whole numbers, and return what was added."""
        if not amount or not (whole := round(amount)):
            return 0
        amounts = self.amounts
        amounts[name] = amounts[name] + whole if name in amounts else whole
        return whole

    def split(self, total: float, share: float, part: str, rest: str) -> None:
        """Count a share of `total` as one quantity, and all that is left as another."""
        total = round(total)
        self.count(rest, total - self.count(part, total * share))

    def use(self, cycles: float) -> float:
        """Return the share of the work's time that `cycles` are, up to what a unit sustains."""
        return min(cycles / self.cycles, PEAK)

    def work(self, name: str, cycles: float) -> None:
        """Record a unit's working time, which is the same however long the work takes."""
        self.count(name, min(cycles, PEAK * self.cycles))

    def span(self, name: str, share: float) -> None:
        """Record a time that stretches with the work."""
        if share:
            self.rates[name] = share

    def stall(self, name: str, share: float, of_delay: float) -> None:
        """Record a time that is `share` of the work's own, and takes `of_delay` of any delay."""
        self.count(name, (share - of_delay) * self.cycles)
        self.span(name, of_delay)
