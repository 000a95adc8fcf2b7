"""What the flags of `run` and `plan` select, and how bad ones are refused."""

import json
import shlex

import pytest
from sweeps import Sweeps, case_of, column

MANY = ",".join(map(str, range(1, 3000)))
MAMBA = {"model_type": "mamba2", "hidden_size": 768, "vocab_size": 50288, "num_hidden_layers": 2}


@pytest.fixture
def sweeps(program, tmp_path):
    made = Sweeps(program, tmp_path)
    (made.folder / "mine.py").write_text("f = my_f = near = Fused = train = print\n")
    return made


@pytest.mark.parametrize(
    ("flags", "accepted"),
    [
        ("--repeat -5", "from 1 to"),
        ("--repeat 2.5", "whole number"),
        ("--warmup -1", "from 0 to"),
        ("--seed 99999999999999999999", "from 0 to"),
        ("--batch-sizes 0", "from 1 to"),
        ("--batch-sizes 8,x", "'x'"),
        ("--seq-lens ,", "one or more"),
        ("--vocab-sizes 99999999", "to 16777216"),
        ("--tokens 16 --batch-sizes 2", "not both"),
        ("--top-k -2", "from 0 to"),
        ("--top-p 7", "above 0, up to 1"),
        ("--top-p 0", "above 0, up to 1"),
        ("--temperature nan", "number from"),
        ("--min-p 1.5", "from 0 to 1"),
        ("--softcap 0", "off or a number"),
        ("--distribution lumpy", "peaked or flat"),
        ("--dtype fp8", "bfloat16"),
        ("--device tpu", "cuda"),
        ("--device cuda:-1", "cuda:1"),
        ("--workloads nope", "sampling"),
        ("--workloads logp-fsued", "did you mean logp-fused"),
        ("--workloads rmsnorm-fused", "rmsnorm-native"),
        ("--model llama3-8", "llama-3-8b"),
        ("--target h1000", "h100"),
        ("--target a100", "give its memory as --memory-limit"),
        ("--memory-limit 48", "48GiB"),
        ("--memory-limit 0GiB", "48GiB"),
        ("--timeout 0", "from 0.001"),
        ("--provider mine.py", "file.py:function"),
        ("--provider missing.py:f", "missing.py"),
        ("--provider mine.py:typo", "has no function 'typo'"),
        ("--provider mine.py:Fused", "built-in"),
        ("--provider mine.py:train", "built-in"),
        ("--provider mine.py:f --provider ./mine.py:f", "two are called"),
        ("--format xml", "csv, json or jsonl"),
        ("--format json --output x.csv", "suffix"),
        ("--output x.xlsx", ".csv"),
        ("--output mine.py/x.csv", "writable"),
        ("--output /proc/x.csv", "writable"),
        ("--output . --format csv", "folder"),
        ("--output-dir mine.py", "writable"),
        ("--resume missing.jsonl", ".jsonl file"),
        ("--batch-sizes 2000000000 --seq-lens 2000000000", "at most"),
        ("--target h100 --tokens 100000000", "no case fits"),
        pytest.param(f"--batch-sizes {MANY} --seq-lens {MANY}", "10000 cases", id="many shapes"),
        pytest.param(f"--top-k {MANY} --tokens {MANY}", "10000 cases", id="many settings"),
    ],
)
def test_a_bad_flag_is_refused_by_name(sweeps, flags, accepted):
    sentence = sweeps.refusal(f"run {flags}")
    assert flags.split()[0] in sentence
    assert accepted in sentence


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("run --bach-sizes 3", "run has no flag '--bach-sizes': did you mean --batch-sizes?"),
        ("plan --seq_lens=3", "plan has no flag '--seq_lens': did you mean --seq-lens?"),
        ("run --batch 3", "did you mean --batch-sizes?"),
        ("run --zzz", "run has no flag '--zzz' (see --help)"),
        ("run --batch-sizes 8 16", "run did not expect '16'"),
        ("compare a b c", "compare did not expect 'c'"),
        ("reprot results", "there is no command 'reprot': did you mean report?"),
    ],
)
def test_a_mistyped_word_is_named_with_the_nearest(sweeps, line, expected):
    assert expected in sweeps.refusal(line)


def test_the_default_is_logp_and_sampling_on_the_ladders(sweeps):
    cases = sweeps.plan("")
    assert len(cases) == 24
    assert {(case["model"], case["dtype"]) for case in cases} == {("llama-3-8b", "bfloat16")}
    assert column(cases, "provider") == ["native", "fused"] * 12
    assert [case["shape"]["batch"] for case in cases[12::2]] == [1, 8, 32, 128, 256, 1024]


def test_one_explicit_size_brings_the_defaults_of_the_others(sweeps):
    cases = sweeps.plan("--workloads logp-fused --batch-sizes 4")
    sizes = {(case["shape"]["seq_len"], case["shape"]["vocab"]) for case in cases}
    assert sizes == {(128, 4096), (512, 4096), (128, 128256), (512, 128256)}
    assert {(case["model"], case["dtype"]) for case in cases} == {(None, "float16")}


def test_lists_bear_spaces_repeats_and_other_spellings(sweeps):
    clean = "--workloads logp-fused --tokens 16,32 --dtype bfloat16 --model gpt2,qwen3-8b"
    untidy = (
        "--workloads ' logp_fused, LOGP-fused,' --tokens '16 , 32,' --tokens=16 --dtype BF16"
        " --model 'gpt2, qwen3-8b' --model gpt2"
    )
    assert sweeps.plan(untidy) == sweeps.plan(clean)
    assert len(sweeps.plan(clean)) == 4


def test_sampling_settings_multiply(sweeps):
    lists = "--top-k 0,50 --top-p 0.9,1 --temperature 0.7,1 --distribution peaked,flat"
    cases = sweeps.plan(f"--workloads sampling-fused --tokens 8 {lists}")
    assert len({json.dumps(case["params"]) for case in cases}) == len(cases) == 16


def test_a_users_function_joins_each_workload_unless_it_is_named(sweeps):
    def chosen(workloads):
        cases = sweeps.plan(f"--tokens 1 --provider mine.py:my_f --workloads {workloads}")
        return [f"{case['workload']}-{case['provider']}" for case in cases]

    both = ["logp-fused", "logp-my_f", "sampling-fused", "sampling-my_f"]
    assert chosen("logp-fused,sampling-fused") == both
    assert chosen("logp-my_f,sampling-fused") == ["logp-my_f", "sampling-fused"]


@pytest.mark.parametrize(
    "flags",
    [
        "--tokens 1000 --decode-batches 3 --model gemma-2-9b --top-p 0.95 --distribution flat",
        "--tokens 2 --model gemma-2-9b --softcap off",
        "--batch-sizes 3 --seq-lens 5 --vocab-sizes 77 --provider mine.py:f --temperature 0.5",
        '--batch-sizes 3 --seq-lens 5 --model "it\'s mine" --memory-limit 1.5GiB',
        "--smoke --model gpt2 --dtype half --min-p 0.05 --softcap 30",
    ],
)
def test_each_command_selects_its_own_case_alone(sweeps, flags):
    (sweeps.folder / "it's mine").mkdir()
    (sweeps.folder / "it's mine/config.json").write_text(json.dumps(MAMBA))
    workloads = "logp-fused,sampling-native,linear-logp-native,logp-train-fused"
    for case in sweeps.plan(f"--workloads {workloads} {flags}"):
        assert sweeps.plan(case["command"].removeprefix("rollmark run")) == [case]


def test_a_command_holds_no_private_path(sweeps, tmp_path):
    (tmp_path / "secret/tiny").mkdir(parents=True)
    (tmp_path / "secret/tiny/config.json").write_text(json.dumps(MAMBA))
    (tmp_path / "secret/far.py").write_text("far = print\n")
    flags = (
        f"--model {tmp_path}/secret/tiny/config.json --workloads logp-near,logp-far --tokens 1"
        f" --provider {sweeps.folder}/mine.py:near --provider ../secret/far.py:far"
    )
    near, far = (set(shlex.split(case["command"])) for case in sweeps.plan(flags))
    assert {"mine.py:near", "tiny/config.json"} < near
    assert "far.py:far" in far


def test_a_command_names_a_module_as_it_was_given(sweeps):
    (sweeps.folder / "kernels").mkdir()
    (case,) = sweeps.plan("--workloads logp-f --provider kernels:f --tokens 1")
    assert sweeps.plan(case["command"].removeprefix("rollmark run")) == [case]


def test_the_plan_shows_where_each_case_fits(sweeps):
    sweeps.interpreter.unlink()
    flags = "--workloads logp-native,logp-fused --tokens 65536 --target mi300x,max-1100"
    native, fused = sweeps.plan(flags)
    assert fused["predicted_gb"] == pytest.approx(65536 * 128256 * 2 / 2**30, rel=0.01)
    assert fused["fits"] == {"mi300x": True, "max-1100": True}
    assert native["fits"] == {"mi300x": True, "max-1100": False}
    assert "common subset is 1 of 2" in sweeps.call(f"plan {flags}").stdout
    assert not sweeps.plan(f"{flags} --memory-limit 8GiB")[1]["fits"]["memory-limit"]


def test_a_plan_for_one_card_is_not_judged_by_the_others(sweeps):
    flags = "--workloads logp-native --tokens 65536 --memory-limit 96GiB"
    shown = sweeps.call(f"plan {flags}").stdout
    assert "common subset is 1 of 1" in shown and "h100" not in shown
    assert {"h100", "memory-limit"} < set(sweeps.plan(flags)[0]["fits"])


def test_a_function_on_several_workloads_is_pointed_out(sweeps):
    (sweeps.folder / "k.py").write_text("def mine(): pass")
    note = "mine is measured on logp, sampling; --workloads logp-mine"
    assert note in sweeps.call("plan --provider k.py:mine").stderr
    assert sweeps.call("plan --provider k.py:mine --workloads logp").stderr == ""


def test_a_setting_that_no_workload_has_is_pointed_out(sweeps):
    assert "has --min-p" in sweeps.call("plan --workloads logp --min-p 0.1").stderr


def test_a_command_keeps_tritons_interpreter_on(sweeps):
    sweeps.variables["TRITON_INTERPRET"] = "1"
    liger, fused = column(sweeps.plan("--workloads logp-liger,logp-fused --tokens 4"), "command")
    assert liger.startswith("TRITON_INTERPRET=1 rollmark run") and fused.startswith("rollmark run")


def test_a_run_for_targets_takes_the_common_subset(sweeps):
    flags = "--device npu:99 --workloads logp-native,logp-fused --target h100,max-1100"
    cases = sweeps.plan(flags)
    common = [case_of(case) for case in cases if case["common"]]
    assert [case_of(row) for row in sweeps.run(flags)] == common
    assert f"{len(common)} of {len(cases)} cases" in sweeps.last.stderr
    assert len(common) < len(cases)


def test_every_provider_can_be_named(sweeps):
    cases = sweeps.plan("--workloads sampling,linear-sampling --tokens 1")
    names = ",".join(f"{case['workload']}-{case['provider']}" for case in cases)
    assert sweeps.plan(f"--workloads {names} --tokens 1") == cases


def test_a_models_soft_cap_is_a_setting_of_its_cases(sweeps):
    cases = sweeps.plan("--model all --workloads logp-fused --tokens 1")
    profiles = json.loads(sweeps.call("models --json").stdout)
    assert column(cases, "model") == column(profiles, "name")
    caps = [case["params"].get("softcap") for case in cases]
    assert caps == column(profiles, "final_logit_softcap") and any(caps)


def test_a_models_logit_scale_is_a_setting_of_its_cases(sweeps):
    granite = {"model_type": "granite", "hidden_size": 8, "vocab_size": 9, "logits_scaling": 8}
    granite |= {"num_attention_heads": 2, "intermediate_size": 8, "num_hidden_layers": 1}
    (sweeps.folder / "config.json").write_text(json.dumps(granite))
    (case,) = sweeps.plan("--model config.json --workloads logp-fused --tokens 1")
    assert case["params"]["scale"] == 1 / 8


@pytest.mark.slow
def test_a_step_that_the_model_lacks_is_blocked(sweeps):
    sweeps.use_pytorch()
    (sweeps.folder / "config.json").write_text(json.dumps(MAMBA))
    flags = "--device cpu --model config.json --workloads attention-native,rope-native --tokens 4"
    assert column(sweeps.plan(flags), "predicted_gb") == [None, None]
    rows = sweeps.run(flags)
    assert column(rows, "status") == ["blocked", "blocked"]
    assert all("attention" in row["limitation"] for row in rows)
