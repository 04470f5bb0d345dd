"""The search, in this process."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

import attrs

from gpasim.errors import InputError
from gpasim.explore.campaign import Campaign
from gpasim.explore.findings import StressReport
from gpasim.explore.time_limit import CutShort
from gpasim.explore.trials import Trials, trials_of
from gpasim.runner.replay import ReplayMismatch
from gpasim.runner.replay_text import decode


def search(campaign: Campaign, first: Iterable[str] = ()) -> StressReport:
    """Do what `stress` does, in this process.

    The replay strings in `first` are tried before all else. If one still fails, that is the
    finding, and the search ends there. The others count for nothing, nor do those that no longer
    fit the scenario or its faults.
    """
    with campaign.interruptible(), trials_of(campaign.execute, campaign.config) as trials:
        _try_first(campaign, trials, first)
    if not (campaign.tally.failed or campaign.stopped):
        campaign.try_corpus()
    return search_here(campaign)


def search_here(campaign: Campaign) -> StressReport:
    """Make all the runs of `campaign` on this thread, unless an earlier failure has come back."""
    with trials_of(campaign.execute, campaign.config) as trials:
        with campaign.interruptible():
            if not campaign.tally.failed:
                _explore(campaign, trials)
        with campaign.interruptible():
            for example, seconds in campaign.to_shrink():
                campaign.tally.simplify(trials, example, seconds)
    return campaign.report()


def _try_first(campaign: Campaign, trials: Trials, strings: Iterable[str]) -> None:
    setup = campaign.config.setup
    for index, text in enumerate(strings):
        try:
            replay = decode(text)
        except InputError:
            continue
        if replay.setup.faults == setup.faults:
            own = attrs.evolve(setup, runaway_steps=replay.setup.runaway_steps)
            trial = trials.repeat(replay._replace(setup=own))
            if trial.error is not None and not isinstance(trial.error, ReplayMismatch | CutShort):
                campaign.tally.add_earlier(trial, index)


def _explore(campaign: Campaign, trials: Trials) -> None:
    startable = 0
    for index in itertools.count():
        if index == startable < campaign.runs and campaign.stopped is None:
            startable = campaign.startable()
            trials.config = campaign.config
        if index == startable or not campaign.goes_on():
            return
        campaign.tally.run(trials, index)
        campaign.tell_progress()
