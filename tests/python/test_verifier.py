"""Scorers that are right pass in any style, and each kind of wrong one fails by name."""

import json
import subprocess
from pathlib import Path

import pytest
from python_worker import ENVIRONMENT, SHAPES, assert_ended, assert_passed

SUSPECTS = Path(__file__).with_name("suspect_providers.py")
SCORERS = Path(__file__).with_name("scoring_providers.py")
EXAMPLES = Path(__file__).parents[2] / "examples"
LOGP_FAULTS = {
    "nan": "returned NaN",
    "one_wrong_row": "wrong logp in row 11",
    "unwritten": "unwritten",
    "last_row_unwritten": "element 15 of logp unwritten",
    "zeros": "wrong logp in row 0",
    "view_of_input": "wrong logp in row 0",
    "alters_logits": "altered its input logits",
    "first_answer": "previous answer",
    "one_call_behind": "previous answer",
    "wrong_shape": "wrong shape: [2, 8, 1] instead of [2, 8]",
    "wrong_dtype": "wrong dtype: int64",
    "wrong_type": "wrong type: list",
    "raises": "raised ValueError: no luck",
}
FAULTS = [
    *(("logp", name, words) for name, words in LOGP_FAULTS.items()),
    ("logp", "absent", "has no function absent"),
    ("logp-train", "no_gradient", "no gradient"),
    ("logp-train", "target_gradient_only", "wrong gradient"),
    ("linear-logp", "skips_half_the_vocabulary", "wrong logp"),
    ("linear-logp-train", "no_softmax_in_hidden_gradient", "wrong hidden gradient"),
    ("linear-logp-train", "no_softmax_in_weight_gradient", "wrong weight gradient"),
]
RIGHT_SCORERS = ["stock_cross_entropy", "row_by_row", "in_float64", "difference", "online"]
RIGHT_SCORERS += ["base_two", "by_hand"]
# Each of these must fail on logits and as a head, with these words.
FORWARD_BUGS = {
    "no_maximum": "large logits",
    "maximum_starts_at_zero": "very negative logits",
    "maximum_of_first_block": "one logit far above the rest",
    "never_rescales": "wrong logp",
    "skips_the_last_column": "wrong logp",
    "skips_the_first_column": "wrong logp",
    "pads_with_zeros": "very negative logits",
    "pads_with_the_last_column": "wrong logp",
    "clamps_logits": "a very unlikely token",
    "log_of_softmax": "a very unlikely token",
    "adds_an_epsilon": "a very unlikely token",
    "takes_id_zero_for_padding": "its id in the first",
    "loses_the_last_id": "its id in the last",
    "drops_ties_with_the_maximum": "wrong logp",
    "wrong_only_when_wide": "large logits",
}
BACKWARD_BUGS = {
    "absolute_upstream": "a negative upstream gradient",
    "skips_rows_unless_positive": "a negative upstream gradient",
    "skips_small_upstreams": "a small upstream gradient",
    "leaves_unused_rows_unscaled": "an upstream gradient of zero",
    "divides_by_the_upstream": "an upstream gradient of zero",
    "target_gradient_of_one": "a likely token",
    "backward_skips_the_last_column": "its mass in the last column",
    "drops_small_probabilities": "gradient",
    "first_rows_upstream": "gradient",
}


def run_rows(program, folder, device, providers, *flags):
    words = [program, "run", "--device", device, "--workloads", "logp-fused", "--repeat", "3"]
    words += [word for provider in providers for word in ("--provider", provider)]
    done = subprocess.run([*words, "--output-dir", folder, *flags], env=ENVIRONMENT)
    (file,) = folder.glob("*.jsonl")
    records = map(json.loads, file.read_text().splitlines())
    return done.returncode, {record["provider"]: record for record in records}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ignores_the_mask", "wrong logp"),
        ("masked_rows_reach_hidden", "wrong hidden gradient"),
        ("masked_rows_reach_the_weight", "wrong weight gradient"),
    ],
)
def test_a_masked_row_must_add_nothing(measure, name, words):
    record = measure("linear-logp-train", name, file=SUSPECTS, params={"masked": 0.5})
    assert_ended(record, "fail", words)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    ("workload", "name"),
    [
        *(("logp-train", name) for name in [*RIGHT_SCORERS, "in_place"]),
        *(("linear-logp-train", f"linear_{name}") for name in RIGHT_SCORERS),
        ("linear-logp-train", "linear_in_float32"),
        ("linear-logp-train", "linear_by_chunks"),
    ],
)
def test_a_right_scorer_passes_in_any_style(measure, workload, name, dtype):
    assert_passed(measure(workload, name, file=SCORERS, dtype=dtype))


def test_stock_cross_entropy_passes_at_a_real_width(measure):
    shape = {"batch": 1, "seq_len": 128, "vocab": 50257}
    record = measure("logp-train", "stock_cross_entropy", file=SCORERS, shape=shape)
    assert_passed(record)
    assert record["max_error"] > 1e-3


@pytest.mark.parametrize("prefix", ["", "linear-"])
@pytest.mark.parametrize("name", [*FORWARD_BUGS, *BACKWARD_BUGS])
def test_an_ordinary_bug_fails_by_name(measure, prefix, name):
    workload = prefix + ("logp" if name in FORWARD_BUGS else "logp-train")
    # Many timed rows of so narrow a vocabulary would show some gradient bugs by chance.
    shape = SHAPES[workload] | ({} if name in FORWARD_BUGS else {"batch": 1, "seq_len": 2})
    record = measure(workload, prefix.replace("-", "_") + name, file=SCORERS, shape=shape)
    assert_ended(record, "fail", (FORWARD_BUGS | BACKWARD_BUGS)[name])


@pytest.mark.parametrize(
    ("workload", "name", "params", "words"),
    [
        ("logp-train", "three_percent_off", {}, "wrong gradient"),
        ("logp-train", "in_place_unannounced", {}, "altered its input logits"),
        ("logp", "ignores_the_support", {"support": 20}, "wrong logp"),
        ("logp", "counts_empty_places", {"support": 20}, "empty places in its support"),
        ("linear-logp", "linear_counts_empty_places", {"support": 20}, "empty places"),
        ("linear-logp-train", "linear_weight_takes_absolute_upstream", {}, "weight gradient"),
        ("linear-logp-train", "linear_leaves_unused_weight_rows_dirty", {"support": 20}, "weight"),
        ("linear-logp-train", "linear_counts_a_repeated_id_once", {"extra_ids": 1}, "repeated id"),
    ],
)
def test_a_bug_of_one_workload_fails_by_name(measure, workload, name, params, words):
    assert_ended(measure(workload, name, file=SCORERS, params=params), "fail", words)


@pytest.mark.parametrize(
    ("workload", "provider"),
    [("logp", name) for name in ("chatty", "rounded", "strided", "reuses_its_buffer")],
)
def test_an_unusual_but_right_provider_passes(measure, workload, provider):
    assert_passed(measure(workload, provider, file=SUSPECTS), "user-function")


@pytest.mark.parametrize(("workload", "provider", "words"), FAULTS)
def test_a_wrong_provider_fails_by_name(measure, workload, provider, words):
    assert_ended(measure(workload, provider, file=SUSPECTS), "fail", words)


def test_run_fails_or_times_work_on_a_side_stream(program, tmp_path, cuda):
    names = ["side_stream_joined", "side_stream_left_running", "side_stream"]
    shape = ["--batch-sizes", "1", "--seq-lens", "128", "--vocab-sizes", "128256"]
    status, rows = run_rows(program, tmp_path, cuda, [f"{SUSPECTS}:{n}" for n in names], *shape)
    assert status == 1
    assert_passed(rows["side_stream_joined"])
    assert_ended(rows["side_stream_left_running"], "fail", "side stream")
    assert_ended(rows["side_stream"], "fail", "side stream")


@pytest.mark.slow
def test_run_names_each_fault_and_goes_on(program, tmp_path):
    faults = ["alters_logits", "raises"]
    providers = [f"{SUSPECTS}:{name}" for name in [*faults, "chatty"]]
    providers.append(f"{EXAMPLES / 'rollmark_ops.py'}:ops_logp")
    shape = ["--batch-sizes", "2", "--seq-lens", "8", "--vocab-sizes", "1001"]
    status, rows = run_rows(program, tmp_path, "cpu", providers, *shape)
    assert status == 1
    for name in faults:
        assert_ended(rows[name], "fail", LOGP_FAULTS[name])
    for name in ("fused", "chatty", "ops_logp"):
        assert_passed(rows[name])
