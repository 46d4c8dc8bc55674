"""A hook into the passes after the survey."""

from dwkmeans.execution.table import Table
from dwkmeans.jobs.last_round import LastRound


def before_each_round(monkeypatch, hook):
    def after_hook(real):
        return lambda *arguments: (hook(), real(*arguments))[1]

    for owner, name in ((Table, "scan"), (LastRound, "described"), (LastRound, "measured")):
        monkeypatch.setattr(owner, name, after_hook(getattr(owner, name)))
