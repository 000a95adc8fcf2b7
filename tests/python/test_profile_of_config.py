"""model_profile on a configuration that is already in memory."""

import json
import math

import pytest

import rollmark

GRANITE = {
    "model_type": "granite",
    "hidden_size": 64,
    "vocab_size": 1000,
    "num_attention_heads": 4,
    "logits_scaling": 8.0,
}


def test_a_dict_reads_like_its_file(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(GRANITE))
    profile = rollmark.model_profile({**GRANITE, "dtype": object(), "limit": (0, math.inf)})
    assert profile.logit_scale == 0.125
    assert {**profile, "name": ""} == {**rollmark.model_profile(tmp_path), "name": ""}


def test_an_object_with_to_dict():
    class Config:
        def to_dict(self):
            return {"text_config": {**GRANITE, "final_logit_softcapping": 30.0}}

    profile = rollmark.model_profile(Config())
    assert (profile.vocab_size, profile.final_logit_softcap) == (1000, 30)


def test_a_dict_that_lacks_a_size_is_refused():
    with pytest.raises(ValueError, match="vocab_size"):
        rollmark.model_profile({"hidden_size": 64})
