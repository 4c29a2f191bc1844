"""How long runs took."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Latencies:
    """Counts of runs, and their times in seconds. Quantiles are never too low, and at most 3.2% too high."""

    runs: int
    failures: int
    missed_deadlines: int
    mean: float
    p50: float
    p90: float
    p99: float
    p999: float
    max: float

    def __str__(self) -> str:
        times = {"p50": self.p50, "p99": self.p99, "max": self.max}
        shown = ", ".join(f"{name} {seconds * 1e6:,.2f} µs" for name, seconds in times.items())
        return f"{self.runs:,} runs: {shown}" + (f", {self.missed_deadlines:,} late" if self.missed_deadlines else "")
