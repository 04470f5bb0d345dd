"""Measures work the long way but without a simulation: plan, count each pass, compute."""

import functools
import random

import numpy as np

from gpasim.counters import Event, counters_for, find_card
from gpasim.gpu.model.cost import cost_model
from gpasim.gpu.model.events import count_events
from gpasim.gpu.model.exposure import Exposure
from gpasim.gpu.work import Barrier, Copy, Dispatch, Draw, Shader

# One card of each generation, two small APUs, and a chip that numbers an event differently.
CARDS = [
    find_card(name)
    for name in (
        "Hawaii",
        "RX 580",
        "Fiji",
        "gfx900",
        "RX 5700 XT",
        "RX 6800 XT",
        "RX 7900 XTX",
        "gfx1201",
        "Kalindi",
        "gfx1033",
    )
]
CARD_IDS = [f"{card.generation}-{card.chip}" for card in CARDS]
NAVI_21 = find_card("RX 6800 XT")

TIMESTAMP_HZ = 1e9


def alone(card, works, idle=0.0):
    """Return an exposure with a window for each work, which runs alone and then idles."""
    costs = [cost_model(card).cost(work) for work in works]
    busy = np.array([cost.cycles for cost in costs])
    return Exposure(busy + idle, busy, costs, range(len(costs)), np.ones(len(costs)), busy)


def sliced(card, works, interval):
    """Return an exposure of the works run back to back, cut into intervals of equal length."""
    entries, start = [], 0
    for work in works:
        cost = cost_model(card).cost(work)
        length = max(round(cost.cycles), 1)
        for window in range(start // interval, (start + length - 1) // interval + 1):
            inside = min(start + length, (window + 1) * interval) - max(start, window * interval)
            entries.append((cost, window, inside / length, inside))
        start += length
    cycles = np.diff([*range(0, start, interval), start])
    return Exposure(cycles, cycles, *zip(*entries, strict=True))


def measure(card, exposure, *, streaming=False, series=False):
    """Return every counter of the card, by name, with a value for each window."""
    catalogue = counters_for(card, "dx12", streaming=streaming)
    if streaming:
        # All of them need more than the one pass that a stream has, so there is no plan to follow.
        events = tuple(dict.fromkeys(event for counter in catalogue for event in counter.inputs))
        rows = dict(zip(events, count_events(card, events, exposure, series=series), strict=True))
        inputs = [[rows[event] for event in counter.inputs] for counter in catalogue]
    else:
        nanoseconds = np.asarray(exposure.cycles) / cost_model(card).clocks.engine_hz * 1e9
        plan = catalogue.plan(catalogue)
        counts = [
            np.tile(nanoseconds, (len(one.events), 1))
            if one.timing
            else count_events(card, one.events, exposure, series=series)
            for one in plan
        ]
        inputs = [[counts[index][row] for index, row in plan.sources(c)] for c in catalogue]
    return {
        counter.name: counter.compute(np.array(its_rows), TIMESTAMP_HZ)
        for counter, its_rows in zip(catalogue, inputs, strict=True)
    }


def read(card, work):
    """Return every discrete counter of one work that runs alone."""
    return {name: value[0] for name, value in measure(card, alone(card, [work])).items()}


def named_events(card):
    """Return every event of the card's generation whose meaning is known, timestamps aside."""
    return tuple(
        Event(name, instance, event_id)
        for name, block in counters_for(card).blocks.items()
        if not block.timing
        for event_id in block.events
        for instance in range(block.instances)
    )


@functools.cache
def random_works(seed, count):
    """Return works of every kind, from empty to huge, with each field sometimes at an extreme."""
    rng = random.Random(seed)

    def size(digits):
        return (
            rng.choice([0, 1, 2, 3])
            if rng.random() < 0.1
            else int(10 ** (digits * rng.random() ** 0.5))
        )

    def share():
        return rng.choice([0.0, 1.0, rng.random(), rng.random()])

    def some(chance, **fields):
        return {name: value for name, value in fields.items() if rng.random() < chance}

    def shader():
        counts = "loads stores atomics samples scalar_loads lds gds"
        shares = "divergence scatter bank_conflicts flat l0_hit l1_hit l2_hit trilinear volume"
        resources = [
            ("vgprs", rng.randint(1, 512)),
            ("lds_bytes", rng.randint(0, 65536)),
            ("scratch_bytes", rng.choice([16, 4096, 2**16, 2**20])),
            ("barriers", size(1)),
        ]
        return Shader(
            **some(0.7, valu=size(4), salu=size(3)),
            **some(0.3, **{name: size(1.7) for name in counts.split()}),
            **some(0.4, **{name: share() for name in shares.split()}),
            **some(0.2, rays=rng.uniform(0, 2), anisotropy=rng.uniform(1, 16)),
            **some(0.2, access_bytes=rng.randint(1, 64)),
            **dict(rng.sample(resources, rng.choice([0, 1, 1, 1, 4]))),
        )

    def dispatch(**common):
        sizes = some(0.8, groups=size(6), group_size=max(size(3), 1), shader=shader())
        return Dispatch(**common, **sizes, wave_size=rng.choice([None, 32, 64]))

    def draw(**common):
        shares = {name: share() for name in ("culled", "clipped", "occluded", "stencilled")}
        return Draw(
            **common,
            **some(0.8, vertices=size(7), pixels=size(8)),
            **some(0.7, vertex_shader=shader(), pixel_shader=shader()),
            **some(0.5, tessellation=rng.uniform(0, 8), geometry=rng.randint(0, 12), **shares),
            **some(0.2, primitives=size(5), instances=size(2)),
            **some(0.5, blend=True, pixel_bytes=rng.choice([0, 8, 16, 64])),
            depth_test=rng.choice(["early", "early", "late", "off"]),
        )

    def copy(**common):
        direction = rng.choice(["local", "upload", "download"])
        return Copy(**common, **some(0.8, bytes=size(9)), direction=direction)

    def duration():
        return rng.choice([0.0, 1e-9, 10 ** rng.uniform(-9, -1), 10 ** rng.uniform(-5, -2)])

    kinds = rng.choices([dispatch, draw, copy, Barrier], [8, 12, 2, 1], k=count)
    return [kind(**some(0.4, duration=duration())) for kind in kinds]
