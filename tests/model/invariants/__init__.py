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
    releases,
    renderings,
    secrets,
)

INVARIANTS = [
    invariant
    for module in (deletions, passwords, protections, order, outcomes, plans, releases, renderings, refusals, secrets)
    for invariant in module.INVARIANTS
]
