# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The five-field cron schedules of Argo CD's sync windows."""

from __future__ import annotations

from datetime import datetime, time, timedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_ANY = ("*", "?")


def fires_between(schedule: str, after: datetime, until: datetime) -> bool:
    """Whether it fires later than `after`, and by `until`. Raises ValueError for a schedule that we cannot read."""
    minute, hour, day, month, weekday = schedule.lower().split()
    minutes, hours, days = _values(minute, 0, 59), _values(hour, 0, 23), _values(day, 1, 31)
    months, weekdays = _values(month, 1, 12, _MONTHS), _values(weekday, 0, 6, _WEEKDAYS)
    # If both the day and the weekday are restricted, one of them is enough.
    has_wildcard = any(part.removesuffix("/1") in _ANY for part in f"{day},{weekday}".split(","))
    combine = all if has_wildcard else any
    dates = (until.date() - timedelta(days=back) for back in range((until.date() - after.date()).days + 1))
    return any(
        after < datetime.combine(date, time(at_hour, at_minute), until.tzinfo) <= until
        for date in dates
        if date.month in months and combine((date.day in days, date.isoweekday() % 7 in weekdays))
        for at_hour in hours
        for at_minute in minutes
    )


def _values(field: str, least: int, most: int, names: tuple[str, ...] = ()) -> set[int]:
    values: set[int] = set()
    for part in field.split(","):
        span, has_step, step = part.partition("/")
        if span in _ANY:
            first, last = least, most
        else:
            ends = [names.index(end) + least if end in names else int(end) for end in span.split("-", 1)]
            first = ends[0]
            last = most if has_step and len(ends) == 1 else ends[-1]  # 5/10 means 5, 15, 25 and so on
        stride = int(step) if has_step else 1
        if not least <= first <= last <= most or stride < 1:
            raise ValueError(f"{part} is out of range")
        values.update(range(first, last + 1, stride))
    return values
