"""Makes a history as short as it can be while it still shows its fault."""

#: A step means the same without any of these, only simpler.
_OPTIONAL = (
    *("review", "kill", "only", "flaw", "rotate", "back", "with_file", "confirm", "old_files", "same_release"),
    *("discard", "prune", "adopted", "force_conflicts", "skip_delete_hooks", "extra", "annotation"),
)


def shrink(history, shows_fault):
    """No single step, and no single option, can be taken out of the result.

    `shows_fault` plays a history. It returns the number of steps up to the fault, or None if that does not show.
    """
    tried = []

    def attempt(candidate):
        if not candidate or candidate in tried:
            return None
        tried.append(candidate)
        steps = shows_fault(candidate)
        return candidate[:steps] if steps else None

    while True:
        before = history
        for group in _groups(history):
            history = attempt([it for it in history if group not in (it.get("item"), it.get("key"))]) or history
        for place in reversed(range(len(history) - 1)):
            history = attempt([*history[:place], *history[place + 1 :]]) or history
        for place, name in [(place, name) for place, step in enumerate(history) for name in step if name in _OPTIONAL]:
            if place < len(history):
                simpler = {key: it for key, it in history[place].items() if key != name}
                history = attempt([*history[:place], simpler, *history[place + 1 :]]) or history
        if history == before:
            return history


def _groups(history):
    """All the steps about one item, or about one key, can often go together."""
    return list(dict.fromkeys(step[name] for step in history for name in ("item", "key") if name in step))
