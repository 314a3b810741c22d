"""The steps that edit the definition. Each does nothing if what it names is not there."""

from tests.model.definition import SECOND, Item


def add(definition, item, kind, part, **traits):
    definition.part(part)
    definition.items.setdefault(item, Item(item, kind, part, traits=traits))


def drop(definition, item):
    definition.items.pop(item, None)


def bump(definition, item):
    """A new edition has another image, port, setting or supplied password."""
    if item in definition.items:
        definition.items[item].edition += 1


def alter(definition, item, **traits):
    if item in definition.items:
        definition.items[item].traits |= traits


def move(definition, item, to):
    if item in definition.items:
        definition.items[item].part = definition.part(to).id


def set_key(definition, key, value, part=None):
    """A key of a component, or without `part` of the platform. None takes it out."""
    keys = definition.part(part).keys if part else definition.keys
    if value is None:
        keys.pop(key, None)
    else:
        keys[key] = value


def source(definition, part, to):
    definition.part(part).source = to


def list_part(definition, part, listed):
    definition.part(part).is_listed = listed


def rename(definition, part, same_release=False):
    found = definition.part(part)
    found.release = (found.release or found.name) if same_release else None
    found.renames += 1


def relocate(definition, part, namespace):
    definition.part(part).namespace = namespace


def include(definition, part, prefix):
    definition.part(part).prefix = prefix


def hand_to_second_platform(definition, part):
    definition.part(part).platform = SECOND


EDITS = {
    it.__name__: it
    for it in (
        add,
        drop,
        bump,
        alter,
        move,
        set_key,
        source,
        list_part,
        rename,
        relocate,
        include,
        hand_to_second_platform,
    )
}
