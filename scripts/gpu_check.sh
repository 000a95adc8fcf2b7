#!/usr/bin/env bash
# Checks Rollmark on a host with an NVIDIA GPU. Needs no network (see `make offline`).
#
#   scripts/gpu_check.sh [STAGE...]
#
#   kernels    the C++ kernel tests, on the GPU
#   python     the Python tests that use the GPU
#   memcheck   the kernel tests under compute-sanitizer, but for the large ones
#   racecheck  a few small tests, looking for races in shared memory
#   bench      the default benchmark, checked, with its dashboard; BENCH_ARGS adds flags
#   portable   the kernel tests and a benchmark of our kernels, on the path that AMD GPUs take
#
# It builds first, and runs every stage unless some are named. A stage that fails does not stop the
# others. Logs and records go to $OUTPUT_DIR (reports/gpu-check). JOBS=8 shares the kernel tests
# out among so many processes. ROLLMARK_PROGRAM and ROLLMARK_PYTHON name a build to check instead.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

export ROLLMARK_OFFLINE=${ROLLMARK_OFFLINE:-1} ROLLMARK_REQUIRE_GPU=1 PYTHONUNBUFFERED=1
output=${OUTPUT_DIR:-reports/gpu-check}
rollmark=${ROLLMARK_PROGRAM:-.venv/bin/rollmark} python=${ROLLMARK_PYTHON:-.venv/bin/python}
tests=$(dirname "$(realpath -m "${ROLLMARK_PROGRAM:-build/bin/rollmark}")")/test_kernels

# Under racecheck, a test of a few milliseconds takes a second.
small_tests=(Logp.{RaggedLastTile,PaddingDoesNot} Backward.LeavesTheLogitsAlone
  Sample.{Greedy,PaddingIsNever} SampleExact.TopKAround SampleRanked.{EqualLogits,ListsOutlast,OneRow}
  LinearSample.EqualLogits Linear.WeighsEachToken LinearCaching.ACacheServesASecond LinearScore.TheTopToken)

# kernel_tests FILTER [LAUNCHER...]. GoogleTest passes when its filter matches nothing.
kernel_tests() {
  local filter=$1 jobs=${JOBS:-1} count
  shift
  if ! count=$("$tests" --gtest_filter="$filter" --gtest_list_tests | grep -c cuda); then
    echo "No test matches $filter: is the CUDA back end built?"
    return 1
  fi
  ((jobs <= count)) || jobs=$count  # The sanitizer fails a process that never uses the GPU.
  seq 0 $((jobs - 1)) | GTEST_TOTAL_SHARDS=$jobs xargs -P "$jobs" -I {} \
    env GTEST_SHARD_INDEX={} "$@" "$tests" --gtest_filter="$filter"
}

sanitize() { kernel_tests "$2" compute-sanitizer --tool "$1" --error-exitcode 1; }

stage_kernels() { kernel_tests '*cuda*'; }
stage_python() { "$python" -m pytest -q -k cuda; }
# The sanitizer counts an allocation that is meant to fail as an error.
stage_memcheck() { sanitize memcheck '*cuda*:-Large*:*RunningOutOfMemory*'; }
stage_racecheck() { sanitize racecheck "$(printf '%s*cuda*:' "${small_tests[@]}")"; }

# benchmark RECORDS DASHBOARD [FLAG...]
benchmark() {
  local records=$output/$1 dashboard=$output/$2 status=0 flags
  shift 2
  read -ra flags <<<"${BENCH_ARGS:-}"
  rm -f "$records"
  "$rollmark" run --device cuda --output "$records" "$@" "${flags[@]}" || status=1
  "$rollmark" check "$records" || status=1
  "$rollmark" report "$records" --output "$dashboard" || status=1
  return $status
}

stage_bench() { benchmark bench.jsonl dashboard.html; }

stage_portable() {
  local -x ROLLMARK_PORTABLE=1
  local status=0
  stage_kernels || status=1
  benchmark portable.jsonl portable.html --workloads logp-fused,logp-train-fused,sampling-fused ||
    status=1
  [[ $(<"$output/portable.jsonl") == *cuda-portable* ]] && return $status
}

(($# > 0)) || set -- kernels python memcheck racecheck bench portable
for stage; do
  if ! declare -F "stage_$stage" >/dev/null; then
    sed -n '2,/^set /s/^# \?//p' "scripts/${0##*/}" >&2
    exit 2
  fi
done

purpose=test
[[ $* == bench ]] && purpose=run
mkdir -p "$output" || exit
[[ -v ROLLMARK_PROGRAM ]] || python3 scripts/prepare.py $purpose || exit

summary=() status=0
for stage; do
  echo "== $stage"
  SECONDS=0 verdict=passed
  "stage_$stage" 2>&1 | tee "$output/$stage.log" || verdict=FAILED status=1
  summary+=("$stage $verdict in $SECONDS s")
done
printf '%s\n' "${summary[@]}"
exit $status
