"""What must hold after every turn.

An invariant is a function of the Scene and the Turn. For each breach it yields the fault, in words that name no
object, and a detail. The ledger has not yet learnt of the turn, and the world has.
"""

from tests.model.invariants import (
    deletions,
    order,
    outcomes,
    passwords,
    plans,
    protections,
    refusals,
    rehearsals,
    releases,
    renderings,
    secrets,
)

_MODULES = (
    deletions,
    passwords,
    protections,
    order,
    outcomes,
    plans,
    releases,
    renderings,
    refusals,
    rehearsals,
    secrets,
)
INVARIANTS = [invariant for module in _MODULES for invariant in module.INVARIANTS]
