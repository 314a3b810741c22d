# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Trials at admission: the reconciler's own defaults and checks, only earlier."""

from __future__ import annotations

from collections.abc import Collection

from ....module_utils._client.deadline import Deadline
from ....module_utils._client.objects import is_terminating
from ....module_utils._trials.kinds import JobKind
from ..trials.checks import InvalidTrial
from ..trials.defaults import with_defaults
from ..trials.spec import changed_fields, parse_trial
from .review import INVALID, Admitted, Denied, Immutable, Review


def default_trial(review: Review, deadline: Deadline) -> Admitted:
    """On an update too, or applying the same manifest again would take the defaults away."""
    if review.kind != "Trial" or not review.object or is_terminating(review.object):
        return Admitted()
    return Admitted(with_defaults(review.object))


def validate_trial(kinds: Collection[JobKind], review: Review, deadline: Deadline) -> Admitted:
    if review.kind != "Trial" or not review.object:
        return Admitted()
    if review.operation == "CREATE":
        try:
            parse_trial(review.object, kinds)
        except InvalidTrial as error:
            raise Denied(str(error), INVALID) from None
    # An update is not checked again: a Trial that is already stored and invalid must stay annotatable and deletable.
    elif changed := changed_fields(review.old_object, review.object):
        raise Immutable(changed, "delete the Trial and create it again")
    return Admitted()
