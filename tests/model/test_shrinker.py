from tests.model.shrinker import shrink

ADD, INSTALL, ROLLBACK = {"do": "add", "item": "disk"}, {"do": "install"}, {"do": "rollback"}


def steps_to_the_loss(history):
    """A fault that takes a disk, two installs, and then a rollback with `discard`."""
    installs, has_disk = 0, False
    for count, step in enumerate(history, start=1):
        has_disk |= step == ADD
        installs += has_disk and step["do"] == "install"
        if step["do"] == "rollback" and installs >= 2 and "discard" in step:
            return count
    return None


def test_only_the_steps_and_options_that_matter_are_left():
    noise = [{"do": "add", "item": "web"}, {"do": "set_key", "key": "keep"}, {"do": "bump", "item": "web"}]
    last = {**ROLLBACK, "discard": ["*"]}
    history = [INSTALL, *noise, ADD, {**INSTALL, "review": "approve"}, ROLLBACK, *noise, INSTALL, INSTALL]
    history += [{**last, "kill": 3}, {"do": "teardown"}]
    assert shrink(history, steps_to_the_loss) == [ADD, INSTALL, INSTALL, last]
