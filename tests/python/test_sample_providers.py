"""The two sampling workloads: right samplers pass, and each wrong one fails by name."""

import importlib.util
from pathlib import Path

import pytest
from python_worker import assert_ended, assert_passed

SUSPECTS = Path(__file__).with_name("suspect_samplers.py")
SHAPES = {
    "sampling": {"batch": 32, "vocab": 1301},
    "linear-sampling": {"batch": 32, "hidden": 64, "vocab": 1301},
}
USUAL = {"temperature": 0.8, "top_k": 20, "top_p": 0.9}
NUCLEUS = {"top_k": 0}
NO_FILTER = {"top_k": 0, "top_p": 1}


@pytest.fixture
def measure(worker_on, device):
    def measure(provider, settings, workload="sampling", **case):
        file = SUSPECTS if provider not in ("native", "fused", "unfused") else None
        case = {"shape": SHAPES[workload], "params": USUAL | settings, "file": file} | case
        return worker_on(device).measure(workload, provider, **case)

    return measure


@pytest.mark.parametrize(
    ("settings", "dtype"),
    [
        ({"support": 8, "top_n": 3}, "bfloat16"),
        (NUCLEUS | {"support": 512}, "float16"),
        (NO_FILTER | {"temperature": 0.05, "support": 16, "min_p": 1e-30}, "float32"),
        ({"temperature": 0, "support": 4, "top_n": 2}, "bfloat16"),
        ({"softcap": 5, "scale": 0.5, "min_p": 0.1, "top_n": 2}, "float16"),
        ({"top_k": 1, "top_p": 1}, "float32"),
    ],
    ids=str,
)
@pytest.mark.parametrize("workload", SHAPES)
def test_built_in_providers_pass(measure, workload, settings, dtype):
    for provider in ["native", "fused"] + ["unfused"] * (workload == "linear-sampling"):
        assert_passed(measure(provider, settings, workload, dtype=dtype))


def test_lists_may_be_longer_than_the_vocabulary(measure):
    for provider in ("native", "fused"):
        lists = {"support": 64, "top_n": 64}
        assert_passed(measure(provider, lists, shape={"batch": 32, "vocab": 40}))


@pytest.mark.parametrize("settings", [{}, NUCLEUS, NO_FILTER], ids=str)
@pytest.mark.parametrize("name", ["inverse_cdf", "gumbel", "in_16_bits", "rejection"])
def test_a_right_sampler_passes(measure, name, settings):
    assert_passed(measure(name, settings), "user-function")


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("argmax", {}, "wrong frequencies"),
        ("argmax_above_1024_columns", {}, "wrong frequencies: on a row of 1301"),
        ("hidden_top_256", NUCLEUS, "wrong frequencies: on a row of 1301"),
        ("one_uniform_for_all_rows", {}, "independently for rows"),
        ("never_advances_its_offset", {}, "independently for a row in successive calls"),
        ("advances_its_offset_by_one", {}, "independently for neighbouring rows"),
        ("top_p_before_temperature", {}, "outside the allowed set"),
        ("top_p_before_top_k", {}, "outside the allowed set"),
        ("drops_the_token_that_crosses_top_p", {}, "outside the allowed set"),
        ("forgets_to_normalise_after_top_p", {}, "wrong frequencies"),
        ("skips_the_last_columns", NO_FILTER, "likeliest token in the last column"),
        ("does_not_subtract_the_maximum", NO_FILTER, "large logits"),
        ("pads_with_zeros", {}, "very negative logits"),
        ("reads_the_first_row", NO_FILTER, "other logits than the rows before it"),
        ("uniform_noise_for_gumbel", {}, "wrong frequencies"),
        ("ignores_temperature", NO_FILTER | {"temperature": 0.9}, "wrong frequencies"),
        ("ignores_top_k", {}, "outside the allowed set"),
        ("ignores_top_p", {}, "outside the allowed set"),
        ("past_the_vocabulary", {}, "outside the vocabulary"),
        ("support_ignores_top_p", {"support": 20}, "wrong support"),
        ("draws_outside_a_short_support", {"support": 2}, "outside the allowed set"),
        ("top_logp_ignores_temperature", {"top_n": 2}, "wrong top_logp"),
        ("head_skips_the_last_of_hidden", {}, "outside the allowed set"),
        ("head_skips_the_last_tile", NO_FILTER, "likeliest token in the last column"),
        ("head_keeps_two_of_each_tile", NO_FILTER, "wrong frequencies"),
    ],
)
def test_a_wrong_sampler_fails_by_name(measure, name, settings, words):
    workload = "linear-sampling" if name.startswith("head") else "sampling"
    assert_ended(measure(name, settings, workload), "fail", words)


@pytest.mark.parametrize("settings", [{}, NUCLEUS, NO_FILTER, {"temperature": 0}], ids=str)
@pytest.mark.parametrize("provider", ["flashinfer", "flashinfer_cake"])
def test_flashinfer_passes(worker_on, cuda, provider, settings):
    if importlib.util.find_spec("flashinfer") is None:
        pytest.skip("flashinfer-python is not installed")
    case = {"shape": SHAPES["sampling"], "params": USUAL | settings}
    record = worker_on(cuda).measure("sampling", provider, **case)
    if provider == "flashinfer_cake" and "top_k" in settings:
        assert_ended(record, "blocked", "cake_sampling does not serve")
    else:
        assert_passed(record, "flashinfer")
