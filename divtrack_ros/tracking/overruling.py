"""The online model may have drifted, so a peak that is unlike the first frame can be overruled by the next."""

from __future__ import annotations

from collections.abc import Callable

from divtrack_ros.tracking.candidates import Candidate, Expectation
from divtrack_ros.tracking.references import Measurement

_WEAK_PRESENCE, _ENOUGH_PRESENCE = 4.0, 6.0
_PRESENCE_WORTH = 0.08
_MOST_UNSETTLED_LEAD = 2.0  # in presence: all that the higher peak counts for while the choice is open
_LEAST_SCORE = 0.15
# A target that turns or blurs looks less like the first frame than a twin does, so a leap needs the heads' support too.
_LEAP, _LEAST_SCORE_TO_LEAP = 0.75, 0.35


def _may_overrule(other: Candidate, best: Candidate, expected: Expectation) -> bool:
    leaps = not expected.lost and other.jump >= max(best.jump, _LEAP)
    return not other.is_look_alike and other.peak.score > (_LEAST_SCORE_TO_LEAP if leaps else _LEAST_SCORE)


def choose(
    best: Candidate, other: Candidate, expected: Expectation, measure: Callable[[Candidate], Measurement]
) -> tuple[Candidate, Candidate, Measurement]:
    """The winner, the loser, and the winner's measurement."""
    first = measure(best)
    lead = (best.worth - other.worth) / _PRESENCE_WORTH
    needed = first.presence + (min(lead, _MOST_UNSETTLED_LEAD) if expected.unsettled else lead)
    if first.presence < _WEAK_PRESENCE and needed < _ENOUGH_PRESENCE and _may_overrule(other, best, expected):
        second = measure(other)
        if second.presence > needed:
            return other, best, second
    return best, other, first
