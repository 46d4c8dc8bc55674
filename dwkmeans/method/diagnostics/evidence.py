"""What kind of structure a partition has found."""

from dwkmeans.method.diagnostics.roundness import are_round
from dwkmeans.method.search.candidates import Candidate
from dwkmeans.method.search.subsample import Subsample
from dwkmeans.method.selection import relevant
from dwkmeans.model.diagnostics import Evidence, Structure


def weigh_evidence(subsample: Subsample, best: Candidate, close_ks: list[int]) -> Evidence:
    apart = int(best.apart.sum())
    varies_together = (subsample.links.surely_correlated & relevant(best.stats)).any()
    structure = Structure.GROUPS if apart else Structure.CONTINUOUS if varies_together else Structure.NONE
    is_round = structure is Structure.NONE or are_round(subsample, best)
    return Evidence(best.kind, best.stability, structure, best.separation, apart, close_ks, is_round)
