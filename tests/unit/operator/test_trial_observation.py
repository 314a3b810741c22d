"""From log lines to an observation."""

import json
import tracemalloc

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.metrics import judge_metrics, parse_metrics
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.verdict import State
from ansible_collections.slipway.k8s.plugins.module_utils._trials.kinds import JOB
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials import progress
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.attempts import Ending, attempts_of, trim_pod
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.observation import observe
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.progress import Record
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.samples import Scanner
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.sidecar import MARK
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.spec import parse_trial
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.trials.tally import LONGEST_LINE, Reading, Tally
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.operator_trials import filters, from_file, log_time, rule, trial

NONE = ("unavailable",) * 3
JSON_LINES = {"source": {"fileSystemPath": {"format": "JSON"}}}


def spec_of(metric="loss", collector=None, **spec):
    return parse_trial(trial("a", "b", metric=metric, metricsCollector=collector, **spec), [JOB])


def stamped(lines, start=0):
    return [f"{log_time(1e9 + start + index / 100)} {line}\n".encode() for index, line in enumerate(lines)]


def read(spec, chunks, tally=None, final=True):
    reading = Reading(tally := tally or Tally(), Scanner(spec.wanted))
    for chunk in chunks:
        reading.feed(chunk)
    reading.end(final)
    return tally, reading


def record(spec, lines, ending=Ending.SUCCEEDED, start=0):
    return Record("p", 0, ending, read(spec, stamped(lines, start))[0], done=True)


def values(result, index=0):
    return tuple(result.observation["metrics"][index][key] for key in ("min", "max", "latest"))


def result_of(lines, metric="loss", collector=None):
    spec = spec_of(metric, collector)
    return observe([record(spec, lines)], spec)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["loss=0.50", "loss=1e-1", "loss=0.3"], ("1e-1", "0.50", "0.3")),
        (["loss=3.2e-06", "loss=417.25", "loss=.5", "loss=5.e-3"], ("3.2e-06", "417.25", "5.e-3")),
        (["acc=.98 loss = -7.5e-05"], ("-7.5e-05",) * 3),
        (["loss=888", "loss=93%", "so loss=5."], ("5", "888", "5")),
        (["loss=1.0", "loss=1"], ("1.0", "1.0", "1")),
        (["loss=nan", "loss=-inf", "loss=1e999", "loss=0.8", "loss=tensor(0.3)", "loss=info"], ("0.8",) * 3),
        (["val/loss=0.1 val_loss=0.2 a.loss=0.3 loss2=4"], NONE),
        (["done...loss=2", "\x1b[1;32mloss\x1b[0m=\x1b[1m3\x1b[0m\r"], ("2", "3", "3")),
        (["10% loss=9\r50% loss=4\r100% loss=6"], ("4", "9", "6")),
        (["2026-01-02T00:00:00Z loss=1", "2026-01-02T01:00:00.5+02:00 loss=2", "loss=3"], ("1", "3", "1")),
        (["2026-13-45T00:00:00Z loss=1", "loss=3"], ("1", "3", "3")),
    ],
)
def test_the_default_filter(lines, expected):
    assert values(result_of(lines)) == expected


@pytest.mark.parametrize("name", ["val/loss", "eval.f1", "mAP@0.5", "Validation-accuracy"])
def test_names_that_training_code_uses_need_no_filter(name):
    assert values(result_of([f"epoch=1 {name}=0.4"], name)) == ("0.4",) * 3


@pytest.mark.parametrize(
    ("patterns", "name", "line", "expected"),
    [
        ([r"([\w-]+)=(Genotype.*)"], "Best", "Best=Genotype(x)", ("unavailable", "unavailable", "Genotype(x)")),
        ([r"(\w+\s\w+)\s:\s((-?\d+)(\.\d+)?)"], "Test loss", "Test loss : -1.5", ("-1.5",) * 3),
        ([r"{metricName: ([\w|-]+), metricValue: ((-?\d+)(\.\d+)?)}"], "a", "{metricName: a, metricValue: 2}", "222"),
        ([r"(\w+):\s*([\d.]+)"], "val_loss", "val_loss: 0.42 val_loss=9", ("0.42",) * 3),
        ([r"(\w+);(\d+)", r"(\w+)~(\d+)"], "a", "a~1 a;2", "121"),
        ([r"(a)=(\S+)"], "a", "a=1_000", ("1_000",) * 3),
        ([r"(a)=(\S+)|b"], "a", "a=NaN b a=Infinity", NONE),
        ([r"((?:a+)+)=(\d)"], "a", "a" * 50_000 + " a=1", "111"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_custom_filters(patterns, name, line, expected):
    assert values(result_of([line], name, filters(*patterns))) == tuple(expected)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (['{"acc": 0.75}', '{"acc": "0.5"}'], ("0.5", "0.75", "0.5")),
        (["acc is next", "", '["acc"]', '{"acc": 1.50}', '{"acc": ', "[" * 99_999 + "acc"], ("1.50",) * 3),
        (['{"acc": NaN}', '{"acc": null}', '{"acc": true}', '{"x": {"acc": 1}}'], NONE),
        (['{"acc": 1, "timestamp": 10.5}', '{"acc": 2, "timestamp": 10.25}'], "121"),
        (['{"acc": 1, "timestamp": "2026-01-01T00:00:00Z"}', '{"acc": 2, "timestamp": 1e308}'], "121"),
        ([r'{"\u0061cc": 3}'], "333"),
    ],
    ids=range(6),
)
def test_json_lines(lines, expected):
    assert values(result_of(lines, "acc", JSON_LINES)) == tuple(expected)


@pytest.mark.parametrize(
    ("line", "pattern", "sample"),
    [
        ("p99=1,200", None, "1,200"),
        ("p99=0,75 ms", None, "0,75"),
        ("p99=1_200", None, "1_200"),
        ("p99=1.200,5", None, "1.200,5"),
        ("p99=1\u202f200", None, "1\u202f200"),
        ("p99=1:30", None, "1:30"),
        ("p99=0x4B0", None, "0x4B0"),
        ("p99: 1,200.5", r"(\w+): ([\d.]+)", "1,200.5"),
        ("p99: 1,200", r"(\w+): (\S+)", "1,200"),
    ],
)
@pytest.mark.parametrize(("later", "of"), [([], "latest"), ([], "max"), (["p99=9 p99: 9"], "max")])
def test_a_sample_that_is_cut_inside_a_number_passes_no_gate(line, pattern, sample, later, of):
    spec = spec_of("p99", pattern and filters(pattern))
    stored = progress.encode("job", {"pod": record(spec, ["p99=8 p99: 8", line, *later])})
    result = observe(progress.decode(stored, "job").values(), spec)
    gate = parse_metrics({"p99": {"at_most": 50, "of": of}})
    verdict = judge_metrics({"status": {"observation": result.observation}}, gate)
    assert verdict.state is State.FAILED and "is not a number" in verdict.message
    assert sample.replace("\u202f", " ") in verdict.message


@pytest.mark.parametrize(
    ("line", "pattern", "sample"),
    [
        ("p99=12,p50=3", None, "12"),
        ("p99=12,5xx=3", None, "12"),
        ("p99=12, 13 requests", None, "12"),
        ("p99=12ms.", None, "12"),
        ("p99: 1.2e3", r"(\w+): ([\d.]+)", "1.2e3"),
        ("p99: 50.9", r"(\w+): (\d+)", "50.9"),
    ],
)
def test_a_number_is_read_to_its_end_and_no_further(line, pattern, sample):
    assert values(result_of([line], "p99", pattern and filters(pattern))) == (sample,) * 3


def test_a_skipped_sample_is_a_warning():
    result = result_of(["loss=nan", "loss=0.8"])
    assert (values(result), result.missing) == (("0.8",) * 3, "")
    assert result.skipped == "Skipped as non-finite, empty or overlong: 1 sample of loss"


@pytest.mark.parametrize(
    ("lines", "collector", "words"),
    [
        (["loss=nan"], None, "loss had 1 sample, none of them a finite number"),
        (["loss: 0.42"], None, "loss appeared on 1 line, but no filter matched: print loss=VALUE"),
        (["loss=1", "loss=2"], JSON_LINES, "appeared on 2 lines, but never as a top-level key"),
        (["train/loss=0.3", "done.loss=0.3"], None, "loss was printed only as done.loss, train/loss: use that whole"),
        (["hello"], None, "loss never appeared in the log of the container 'train'"),
    ],
)
def test_a_missing_objective_is_explained(lines, collector, words):
    assert words in result_of(lines, collector=collector).missing


DIGITS = filters(r"(\w+):\s*([\d.]+)")
KATIBS = filters(r"{metricName: ([\w|-]+), metricValue: ((-?\d+)(\.\d+)?)}")


@pytest.mark.parametrize(
    ("lines", "collector"),
    [
        (["loss=0.4", "loss=nan", "loss=nan"], None),
        *((["loss=0.4", f"loss={it}"], None) for it in ("NaN", "-inf", "Infinity", "1e999", "tensor(nan, grad_fn=x)")),
        (["loss=0.4\rloss=nan"], None),
        (["2026-01-02T00:00:00Z loss=0.4", "loss=nan"], None),
        (["loss: 0.4", "loss: nan - acc: 0.1"], DIGITS),
        (["loss: 0.4\rloss: inf"], DIGITS),
        (["loss=0.4", "loss=tensor(nan)"], filters(r"(\w+)=(\S+)")),
        (["{metricName: loss, metricValue: 0.4}", "{metricName: loss, metricValue: nan}"], KATIBS),
        *((['{"loss": 0.4}', f'{{"loss": {it}}}'], JSON_LINES) for it in ("NaN", '"nan"', "nan", "-Infinity")),
    ],
)
def test_a_run_that_ends_diverged_has_no_latest_value(lines, collector):
    result = result_of(lines, collector=collector)
    assert values(result) == ("0.4", "0.4", "unavailable")
    assert result.missing == "loss diverged: its last sample is not a finite number"


@pytest.mark.parametrize(
    "line",
    ["val_loss: nan", "loss_scale: inf", "loss/aux: nan", "loss: 0.4 norm: nan", "loss: info", "loss has no nan"],
)
def test_another_names_nan_is_no_divergence(line):
    assert values(result_of(["loss: 0.4", line], collector=DIGITS)) == ("0.4",) * 3


def test_one_diverged_pod_is_enough_and_other_metrics_do_not_fail_the_trial():
    spec = spec_of(objective={"type": "maximize", "objectiveMetricName": "acc", "additionalMetricNames": ["x", "y"]})
    result = observe([record(spec, ["acc=1 x=1", "x=nan val/y=2"]), record(spec, ["acc=1 x=2"], start=9)], spec)
    assert (values(result, 1), result.missing) == (("1", "2", "unavailable"), "")
    assert result.misnamed.startswith("y was printed only as val/y")


FALLING = ["loss=9 n=1", "loss=5 n=2", "loss=7 n=3", "loss=2 n=4", "loss=1 n=5"]


@pytest.mark.parametrize(
    ("aim", "rules", "latest"),
    [
        ("minimize", [rule("loss", "less", 5)], "2"),
        ("minimize", [rule("loss", "equal", "5.0")], "5"),
        ("minimize", [rule("loss", "greater", 4, step=3)], "7"),
        ("minimize", [rule("loss", "greater", 6, step=3)], None),  # the best so far is 5
        ("minimize", [rule("loss", "less", 3, step=2)], None),  # only that sample is tested
        ("maximize", [rule("loss", "less", 8)], None),
        ("maximize", [rule("loss", "less", 10, step=2)], "5"),
        ("minimize", [rule("n", "greater", 2)], "7"),
        ("minimize", [rule("n", "equal", 1), rule("loss", "less", 5)], "2"),  # a rule stays met
        ("minimize", [rule("n", "greater", 5), rule("loss", "less", 5)], None),
        ("minimize", [rule("n", "equal", 2, step=2), rule("n", "equal", 3, step=3)], "7"),
        ("minimize", [rule("absent", "less", 1)], None),
    ],
)
def test_early_stopping_ends_the_count_at_the_line_that_meets_the_last_rule(aim, rules, latest):
    spec = spec_of(aim=aim, earlyStoppingRules=rules)
    result = observe([record(spec, FALLING, Ending.RUNNING)], spec)
    assert (bool(result.stopped), values(result)[2]) == (latest is not None, latest or "1")
    assert [it["name"] for it in result.observation["metrics"]] == ["loss"]


def test_a_nan_is_a_step_but_meets_no_rule_by_itself():
    spec = spec_of(earlyStoppingRules=[rule("loss", "greater", 1, step=2)])
    assert not observe([record(spec, ["loss=nan", "loss=inf", "loss=5"])], spec).stopped
    result = observe([record(spec, ["loss=5", "loss=nan", "loss=0"])], spec)
    assert (result.stopped, result.missing[:13]) == ("the best loss was greater than 1 at sample 2", "loss diverged")


def test_lines_out_of_order_are_counted_once_by_a_new_leader():
    spec = spec_of(earlyStoppingRules=[rule("loss", "less", 0)])
    first, second, third = stamped(["loss=1"] * 3)
    tally = read(spec, [second, first])[0]
    assert read(spec, [second, first, third], tally)[0].steps == {"loss": 3}


START, END, MISSING, UNREADABLE = (f"{MARK}{word}" for word in ("start", "end", "missing", "unreadable"))


@pytest.mark.parametrize(
    ("lines", "latest", "words"),
    [
        ([START, "loss=1", END], "1", ""),
        ([START, "loss=1", START, END], "unavailable", "loss never appeared in /var/log/katib/metrics.log"),
        ([START, "loss=1"], "unavailable", "the end of /var/log/katib/metrics.log in Pod p was not seen"),
        ([START, MISSING], "unavailable", "did not exist when the job ended"),
        ([START, "loss=1", MISSING], "unavailable", "did not exist when the job ended"),
        ([START, UNREADABLE], "unavailable", "set the container's runAsUser"),
    ],
)
def test_a_file_counts_as_it_stands_and_only_if_its_end_was_seen(lines, latest, words):
    result = result_of(lines, collector=from_file())
    assert (values(result)[2], bool(result.missing)) == (latest, bool(words))
    assert words in result.missing


def test_only_successful_attempts_count_unless_they_lack_the_metric():
    spec = spec_of(objective={"type": "maximize", "objectiveMetricName": "acc", "additionalMetricNames": ["auc", "x"]})
    records = [
        record(spec, ["acc=0.99 x=1"], Ending.FAILED),
        record(spec, ["acc=0.8"], start=9),
        record(spec, ["acc=0.7"], start=5),
        record(spec, ["acc=0.95 auc=0.88"], Ending.REMOVED, start=20),
    ]
    result = observe(records, spec)
    assert [values(result, index) for index in range(3)] == [("0.7", "0.8", "0.8"), ("0.88",) * 3, NONE]
    assert "no Pod was found in which the container 'train' ran" in observe(records[:1], spec).missing


def test_memory_does_not_grow_with_lines_or_their_length():
    spec = spec_of()
    lines = stamped(f"loss={number}" for number in range(20_000, 0, -1))
    endless = [stamped(["x"], 900)[0][:-1], *[b"step \r" * 10_000] * 200, b" loss=0.5\n"]
    tracemalloc.start()
    tally = read(spec, lines)[0]
    after_lines, for_lines = tally.metrics["loss"][:3], tracemalloc.get_traced_memory()[1]
    read(spec, endless, tally)
    for_one_line = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (after_lines, tally.metrics["loss"].latest) == (("1", "20000", "1"), "0.5")
    assert for_lines < 200_000
    assert for_one_line < 8 * LONGEST_LINE


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from(["1", "2", "3.0", "nan"])), min_size=1), st.data())
def test_a_break_at_any_byte_and_a_new_leader_change_nothing(steps, data):
    spec, time, log = spec_of(earlyStoppingRules=[rule("loss", "less", 2, step=4)]), 1e9, b""
    for step, value in steps:  # some lines share their time
        time += step
        log += f"{log_time(time)} loss={value}\n".encode()
    first = read(spec, [log[: data.draw(st.integers(0, len(log)))]], final=False)[0]
    saved = progress.decode(progress.encode("job", {"uid": Record("p", 0, Ending.RUNNING, first)}), "job")
    resumed, reading = read(spec, [log], saved["uid"].tally if saved else None)
    assert resumed == read(spec, [log])[0]
    assert reading.overlapped == bool(saved)


def test_the_kubelets_own_error_is_not_taken_for_the_log():
    tally, reading = read(spec_of(), [b"unable to retrieve container logs for containerd://loss=1"], final=False)
    assert (tally, reading.complaint[:18]) == (Tally(), "unable to retrieve")


@pytest.mark.parametrize(
    ("old", "new"),
    [('"format":1', '"format":2'), ('"job"}', '"other"}'), ('["1"', '["x"'), ('"size":7', '"size":1e999'), ("{", "[")],
)
def test_progress_that_was_edited_or_copied_is_ignored(old, new):
    text = progress.encode("job", {"uid": record(spec_of(), ["loss=1"])})
    assert progress.decode(text, "job")
    assert progress.decode(text.replace(old, new), "job") == {}


def test_progress_fits_an_annotation_and_keeps_first_what_cannot_be_read_again():
    records = {f"uid{index}": record(spec_of(), ["loss=1"]) for index in range(2000)}
    records["removed"] = record(spec_of(), ["loss=1"], Ending.REMOVED)
    text = progress.encode("job", records)
    assert len(text) < 140_000
    assert "removed" in json.loads(text)["attempts"]


OURS = [{"kind": "Job", "uid": "job"}]
RUNNING, KILLED = (
    {"state": {"running": {"startedAt": "2026-01-01T00:00:00Z"}}},
    {"state": {"terminated": {"exitCode": 9}}},
)
DELETED_AT_10 = {"deletionTimestamp": "2026-01-01T00:00:40Z", "deletionGracePeriodSeconds": 30}
EVICTED_AT_10 = {"type": "DisruptionTarget", "status": "True", "lastTransitionTime": "2026-01-01T00:00:10Z"}


def exited(at):
    return {"state": {"terminated": {"exitCode": 0, "finishedAt": f"2026-01-01T00:00:{at:02}Z"}}}


@pytest.mark.parametrize(
    ("metadata", "status", "conditions", "ending"),
    [
        ({}, RUNNING, [], Ending.RUNNING),
        ({}, {"state": {"terminated": {"exitCode": 0}}}, [], Ending.SUCCEEDED),
        ({}, KILLED, [], Ending.FAILED),
        ({"deletionTimestamp": "now"}, KILLED, [], Ending.REMOVED),
        ({"deletionTimestamp": "now"}, KILLED, [{"type": "DisruptionTarget", "status": "True"}], Ending.FAILED),
        ({}, {"state": {"waiting": {}}, "lastState": KILLED["state"]}, [], Ending.FAILED),
        ({}, {"state": {"waiting": {}}, "lastState": {}}, [], None),
        (DELETED_AT_10, exited(at=9), [], Ending.SUCCEEDED),
        (DELETED_AT_10, exited(at=12), [], Ending.REMOVED),
        ({}, exited(at=9), [EVICTED_AT_10], Ending.SUCCEEDED),
        ({}, exited(at=12), [EVICTED_AT_10], Ending.REMOVED),
        ({"labels": {"role": "worker"}}, RUNNING, [], None),
        ({"ownerReferences": [{"kind": "Job", "uid": "earlier"}]}, RUNNING, [], None),
        ({"ownerReferences": []}, RUNNING, [], None),
        ({"ownerReferences": [{"kind": "Between", "uid": "x"}], "creationTimestamp": "5"}, RUNNING, [], Ending.RUNNING),
        ({"ownerReferences": [{"kind": "Between", "uid": "x"}], "creationTimestamp": "4"}, RUNNING, [], None),
    ],
)
def test_which_pods_are_attempts(metadata, status, conditions, ending):
    metadata = {"name": "p", "namespace": "b", "labels": {"role": "chief"}, "ownerReferences": OURS, **metadata}
    pod = {
        "metadata": metadata,
        "status": {"conditions": conditions, "containerStatuses": [{"name": "train", **status}]},
    }
    job = {"kind": "Job", "metadata": {"uid": "job", "creationTimestamp": "5"}}
    found = attempts_of([trim_pod(pod)], job, spec_of(primaryPodLabels={"role": "chief"}))
    assert [attempt.ending for attempt in found] == ([ending] if ending else [])


@pytest.mark.parametrize(("conditions", "held_by"), [([], ("proxy",)), ([EVICTED_AT_10], ())])
def test_a_sidecar_does_not_hold_a_pod_that_is_being_evicted(conditions, held_by):
    statuses = [{"name": "train", **exited(at=12)}, {"name": "proxy", **RUNNING}]
    metadata = {"name": "p", "namespace": "b", "ownerReferences": OURS}
    pod = trim_pod({"metadata": metadata, "status": {"conditions": conditions, "containerStatuses": statuses}})
    [attempt] = attempts_of([pod], {"kind": "Job", "metadata": {"uid": "job"}}, spec_of())
    assert attempt.held_by == held_by
