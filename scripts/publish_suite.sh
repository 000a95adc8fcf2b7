#!/usr/bin/env bash
# Measures what the project publishes. Run it from a clean commit. Run again with the
# same FOLDER, it measures only what is missing.
#
#   scripts/publish_suite.sh FOLDER [STAGE...]
#
# With no STAGE it runs the suite, on a GPU. Its records go to FOLDER/results:
#   profiler  the 24 float16 rows of RL-Kernel's usual command line
#   logp      logp on llama-3-8b's ladder, beside its peers
#   sampling  the same for each filter, and ours on flat logits too
#   ranked    sampling that also returns its support and the top n
#   rollout   sampling from hidden states, beside a bare product and then our sampler
#   training  logp with its backward, beside its peers
#   layers    the layer workloads, forward and with backward
#   linear    linear logp, forward and with backward
#   head      the same with backward for four heads, cached and frozen, beside torch.compile and TRL
#   support   one head over a support of 50 ids, beside TRL
#   rows      one head with masked rows, rows with no gradient, and the entropy
#   softcap   logp, its backward and sampling, with and without a soft cap
# So do those of these stages, which run only by name:
#   compiled  torch.compile of the workloads that have a kernel of ours, on two rungs
#   survey    every workload that has a kernel of ours, beside its peers, for three more models
#   decode    the head as a decode loop calls it: sampling with no top-k, and scoring one row
#   liger     linear logp for Liger, whose Hopper kernel needs packages of its own
#   cpu       the CPU
#
# These stages only back a figure in the docs, and write to FOLDER/trials:
#   shapes    logp on small and odd vocabularies, with entropy, and as users' providers
#   memory    the top rungs under --memory-limit 48GiB and 64GiB
#   portable  the GPU path that is built for AMD cards
#   gate      repeated runs, and runs with a planted slowdown, for `rollmark compare`
#   threads   the CPU kernels on 1, 2, 4, 8 and 16 threads
set -uo pipefail

suite=(profiler logp sampling ranked rollout training layers linear head support rows softcap)
usage() {
  sed -n '2,/^set /s/^# \?//p' "$0" >&2
  exit 2
}
(($# > 0)) || usage
folder=$(realpath -m "$1")
shift
(($# > 0)) || set -- "${suite[@]}"
rollmark=${ROLLMARK_PROGRAM:-.venv/bin/rollmark}
status=0 device=cuda launcher=()

# measure FILE FLAG...
measure() {
  local file=$folder/$1.jsonl to=--output
  [[ -s $file ]] && to=--resume
  "${launcher[@]}" "$rollmark" run --device $device --no-summary $to "$file" "${@:2}" || status=1
}

# A comma-separated list of its arguments.
list() { (IFS=, && echo "$*"); }

with_kernels=(logp logp-train sampling linear-logp linear-logp-train)

stage_profiler() {
  measure results/profiler --dtype float16 --batch-sizes 8,16,32 --seq-lens 128,512 \
    --vocab-sizes 4096,128256 --workloads logp-native,logp-fused
}

stage_logp() { measure results/logp --workloads "$(list logp-{native,liger,trl,fused})"; }

stage_sampling() {
  measure results/sampling-top-k --workloads "$(list sampling-{native,flashinfer{,_cake},fused})"
  measure results/sampling --workloads "$(list sampling-{native,flashinfer,fused})" \
    --top-k 0 --top-p 0.9,1
  measure results/sampling-flat --workloads sampling-fused --top-k 0,50 --distribution flat
}

stage_ranked() {
  local cases=(--model qwen3-8b --decode-batches "1,32,128,256" --workloads sampling-fused)
  measure results/ranked-top-k "${cases[@]}" --support 0,64 --top-n 0,8
  measure results/ranked-top-p "${cases[@]}" --top-k 0 --support 0,512
  measure results/large-top-k "${cases[@]}" --top-k 1024,4096
}

stage_rollout() {
  measure results/rollout --model qwen3-8b,qwen2.5-0.5b --decode-batches 1,32,128,256 \
    --workloads "$(list linear-sampling-{native,unfused,fused})"
}

stage_decode() {
  measure results/rollout-no-top-k --model qwen3-8b,qwen2.5-0.5b --decode-batches 1,128,1024 \
    --top-k 0 --top-p 0.9,1 --workloads "$(list linear-sampling-{unfused,fused})"
  measure results/head-one-row --model qwen3-8b --tokens 1 --workloads "$(list linear-logp-{native,fused})"
}

stage_training() { measure results/training --workloads "$(list logp-train-{native,liger,trl,fused})"; }

stage_layers() {
  measure results/layers --tokens 4096 --decode-batches 128 --workloads \
    "$(list {rmsnorm,layernorm,swiglu,rope,kl-div}{,-train}-{native,liger} attention-native)"
}

stage_linear() { measure results/linear --workloads "$(list linear-logp{,-train}-{native,fused})"; }

stage_liger() {
  measure results/linear-liger --tokens 128,4096,16384 --workloads "$(list linear-logp{,-train}-liger)"
}

stage_head() {
  for head in qwen2.5-0.5b:8192 qwen3-30b-a3b:8192 llama-3-8b:4096 qwen3-8b:16384; do
    measure "results/head-${head%:*}" --model "${head%:*}" --tokens "${head#*:}" \
      --workloads "$(list linear-logp-train-{compiled,trl,fused})" \
      --cache-bytes default,all --weight trained,frozen
  done
}

stage_support() {
  local cases=(--tokens 4096 --support 50 --id-distribution "uniform,zipf"
    --workloads "$(list linear-logp-train-{native,trl,fused})")
  measure results/head-support "${cases[@]}"
  measure results/head-support-grpo "${cases[@]}" --extra-ids 8 --entropy detached
}

stage_rows() {
  local cases=(--tokens 4096 --workloads linear-logp-train-fused)
  measure results/head-masked "${cases[@]}" --masked 0,0.5
  measure results/head-zero-gradient "${cases[@]}" --zero-gradient 0.5
  measure results/head-entropy "${cases[@]}" --entropy on --cache-bytes default,all
}

stage_softcap() {
  measure results/softcap --tokens 4096 --decode-batches 1024 --softcap off,30 \
    --workloads "$(list {logp,logp-train,sampling}-{native,fused})"
}

stage_shapes() {
  measure trials/shapes --dtype bfloat16 --batch-sizes 2,8 --seq-lens 512 \
    --vocab-sizes 4096,50257,128256 --workloads "$(list logp-{native,liger,fused})" \
    --provider examples/rollmark_ops.py:ops_logp --provider examples/rollmark_ops.py:ops_entropy \
    --provider examples/triton_logp.py:triton_logp
}

stage_compiled() {
  measure results/compiled --tokens 128,4096 --decode-batches 1,128 \
    --workloads "$(list "${with_kernels[@]/%/-compiled}")"
}

# Few calls for each case, since there are hundreds. TRL and FlashInfer take no soft cap on logits.
stage_survey() {
  local brief=(--warmup 3 --repeat 7) models=gpt2,qwen3-0.6b
  measure results/survey-logits "${brief[@]}" --model $models \
    --workloads "$(list logp-{liger,fused} logp-train-{trl,fused} sampling-{flashinfer,fused})"
  measure results/survey-capped "${brief[@]}" --model gemma-2-9b \
    --workloads "$(list {logp,logp-train,sampling}-{native,fused})"
  measure results/survey-capped-liger "${brief[@]}" --model gemma-2-9b \
    --workloads "$(list logp{,-train}-liger)"
  models+=,gemma-2-9b
  measure results/survey-rollout "${brief[@]}" --model llama-3-8b,$models \
    --workloads "$(list linear-sampling-{unfused,fused})"
  measure results/survey-head "${brief[@]}" --model $models \
    --workloads "$(list linear-logp{,-train}-{native,fused})"
  measure results/survey-head-peers "${brief[@]}" --model $models --tokens 4096 \
    --workloads "$(list linear-logp{,-train}-compiled linear-logp-train-trl)"
  measure results/survey-capped-compiled "${brief[@]}" --model gemma-2-9b --tokens 4096 \
    --workloads "$(list logp{,-train}-compiled)"
}

stage_memory() {
  for limit in 48GiB 64GiB; do
    measure "trials/memory-$limit" --memory-limit $limit --tokens 65536 --decode-batches 1024 \
      --warmup 1 --repeat 3 --workloads \
      "$(list "${with_kernels[@]/%/-native}" "${with_kernels[@]/%/-fused}")"
  done
}

stage_portable() {
  ROLLMARK_PORTABLE=1 measure trials/portable --tokens 16,4096 --decode-batches 1,128 \
    --workloads "$(list {logp,logp-train,sampling}-fused)"
}

stage_gate() {
  local cases=(--workloads logp-fused --provider examples/extra_work.py:logp --dtype bfloat16
    --batch-sizes "2,8,32" --seq-lens 512)
  for run in 1 2 3 4 5 6; do measure trials/gate/same/$run "${cases[@]}"; done
  for run in 1 2; do EXTRA_WORK=0.1 measure trials/gate/slower/$run "${cases[@]}"; done
}

stage_threads() {
  local device=cpu launcher
  for threads in 1 2 4 8 16; do
    ((threads <= $(nproc))) || break
    launcher=(taskset --cpu-list "0-$((threads - 1))")
    measure trials/threads/$threads --tokens 1024 --decode-batches 32 --top-k 0,50 \
      --workloads logp-fused,sampling-fused
  done
}

stage_cpu() {
  local device=cpu
  measure results/logp --workloads "$(list logp-{native,compiled,fused})" --repeat 15
  measure trials/narrow --workloads logp-narrow_logp --repeat 15 \
    --provider examples/narrow_logp.py:narrow_logp
  measure results/sampling --workloads sampling-native,sampling-fused --top-k 0,50 \
    --distribution peaked,flat
  measure results/training --model gpt2 --tokens 128 --workloads "$(list logp-train-{native,fused})"
  # Without bfloat16 instructions, PyTorch's bfloat16 products take minutes.
  measure results/linear --model gpt2 --tokens 128 --dtype float32 \
    --workloads "$(list linear-logp{,-train}-{native,fused})"
}

for stage; do declare -F "stage_$stage" >/dev/null || usage; done
cd "$(dirname "$0")/.." || exit
purpose=run
[[ " $* " == *" portable "* ]] && purpose="test"  # That plug-in is built with the tests.
[[ -v ROLLMARK_PROGRAM ]] || python3 scripts/prepare.py "$purpose" || exit

for stage; do
  started=$SECONDS
  "stage_$stage"
  echo "$stage took $((SECONDS - started)) s"
done
"$rollmark" check "$folder" || status=1
exit $status
