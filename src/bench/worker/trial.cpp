#include "bench/worker/trial.h"

#include <algorithm>

#include "bench/worker/host_memory.h"
#include "bench/worker/timing.h"

namespace rollmark::bench {
namespace {

constexpr int64_t kElementsAtEachEnd = 4096;
constexpr double kRoomToQueueMs = 0.5;

// The first and the last values of a tensor.
std::vector<double> ends_of(const Reader& tensor) {
  const int64_t count = std::min(tensor.elements(), kElementsAtEachEnd);
  std::vector<double> ends = tensor.values(0, count);
  const std::vector<double> last = tensor.values(tensor.elements() - count, count);
  ends.insert(ends.end(), last.begin(), last.end());
  return ends;
}

}  // namespace

Trial::Trial(Rig& rig, const Problem& problem, Provider& provider, uint64_t seed)
    : rig_(rig), problem_(problem), inputs_(rig, problem, seed) {
  if (provider.mutates_inputs()) copies_.emplace(rig, problem, seed);
  call_ = provider.bind(problem, (copies_ ? *copies_ : inputs_).buffers());
  inputs_.seal();
}

void Trial::probe() {
  inputs_.use_decoy(true);
  inputs_.seal();
  restore_copies();
  call_->run();
  inputs_.check_seal();
  if (const Finding first = examine(Coverage::kFirstRows); !first.fault.empty()) {
    diagnose(first.fault);
  }
  const std::vector<double> previous = ends_of_output();

  // No poison yet: it would spoil the very answer that a provider might give again.
  call_->release();
  inputs_.use_decoy(false);
  inputs_.seal();
  restore_copies();
  const double host_ms = host_ms_of([&] { call_->run(); });
  inputs_.check_seal();
  if (const Finding second = examine(Coverage::kFirstRows); !second.fault.empty()) {
    if (ends_of_output() != previous) diagnose(second.fault);
    throw WrongAnswer("returned its previous answer after its inputs had changed");
  }
  if (rig_.queues_work()) {
    probe_streams(hold_for(host_ms + kRoomToQueueMs));
  } else {
    probe_allocations();
  }
}

// malloc may hand an output the memory of an earlier call's temporary, right answer and all.
void Trial::probe_allocations() {
  prepare();
  with_marked_allocations(kPoison, [&] { call_->run(); });
  const std::vector<Buffer> results = outputs();
  for (size_t i = 0; i < results.size(); ++i) {
    search_if_small(Reader(rig_.runtime(), problem_.outputs[i].name, results[i], false));
  }
}

// A hold keeps the timed stream waiting, so that work on any other runs out of turn.
void Trial::probe_streams(double hold_ms) {
  prepare();
  rig_.runtime().hold(hold_ms, rig_.execution());
  use_decoy(true);
  call_->run();
  if (const Finding queued = examine(Coverage::kFirstRows); !queued.fault.empty()) {
    prepare();
    rig_.runtime().synchronize();
    call_->run();
    if (!examine(Coverage::kFirstRows).fault.empty()) diagnose(queued.fault);
    throw WrongAnswer("works on a side stream that does not wait for its inputs");
  }

  prepare();
  use_decoy(false);
  rig_.runtime().hold(hold_ms, rig_.execution());
  call_->run();
  call_->poison();
  poison_copies();
  for (const Buffer& output : outputs()) {
    const Reader reader(rig_.runtime(), "", output, false);
    const std::vector<double> ends = ends_of(reader);
    if (std::ranges::count(ends, reader.poison()) != std::ssize(ends)) {
      throw WrongAnswer("works on a side stream, and returns before that work is done");
    }
  }
}

void Trial::prepare() {
  call_->poison();
  call_->release();
  restore_copies();
}

void Trial::use_decoy(bool decoy) {
  inputs_.use_decoy(decoy);
  if (copies_) copies_->use_decoy(decoy);
}

void Trial::restore_copies() {
  if (!copies_) return;
  for (size_t i = 0; i < inputs_.buffers().size(); ++i) {
    const Buffer& original = inputs_.buffers()[i];
    rig_.runtime().copy(copies_->buffers()[i].view.data, original.view.data, original.bytes());
  }
}

// Outputs may lie in them. Ids are spared, or a kernel that still runs would read out of bounds.
void Trial::poison_copies() {
  if (!copies_) return;
  for (const Buffer& copy : copies_->buffers()) {
    if (copy.view.dtype > DType::kFloat64) continue;
    rig_.runtime().fill(copy.view.data, kPoison, copy.bytes(), rig_.execution());
  }
}

int64_t Trial::challenge(uint64_t seed) {
  Runtime& runtime = rig_.runtime();
  const auto write = [&](const std::vector<Patch>& patches) {
    for (const Patch& patch : patches) apply(runtime, patch, inputs_.buffers());
  };
  int64_t calls = 0;
  for (const Challenge& challenge :
       problem_.challenges(read_inputs(runtime, problem_, inputs_.buffers()), seed)) {
    write(challenge.patches);
    for (int64_t call = 0; call < challenge.calls; ++call, ++calls) {
      if (challenge.vary) write(challenge.vary(call));
      prepare();
      call_->run();
      const std::vector<Buffer> results = outputs();
      std::string fault;
      rig_.read_from_threads([&] {
        fault = fault_in(challenge, call, runtime, problem_, inputs_.buffers(), results);
      });
      if (!fault.empty()) throw WrongAnswer(fault);
    }
  }
  return calls;
}

Finding Trial::judge() {
  inputs_.check_seal();
  Finding finding = examine(Coverage::kFull);
  if (!finding.fault.empty()) diagnose(finding.fault);
  return finding;
}

Finding Trial::examine(Coverage coverage) {
  const std::vector<Buffer> results = outputs();
  if (const auto own = problem_.judge(inputs_.buffers(), results, coverage == Coverage::kFull)) {
    return *own;
  }
  Finding finding;
  rig_.read_from_threads(
      [&] { finding = verify(rig_.runtime(), problem_, inputs_.buffers(), results, coverage); });
  return finding;
}

std::vector<Buffer> Trial::outputs() {
  rig_.runtime().synchronize();
  std::vector<Buffer> result = call_->outputs();
  rig_.runtime().synchronize();
  check_form(problem_, result);
  return result;
}

std::vector<double> Trial::ends_of_output() {
  return ends_of(Reader(rig_.runtime(), "", outputs().front(), false));
}

// What an unwritten output holds is chance. One more call, with poison in all the memory that it
// can be given, tells that from a wrong one.
void Trial::diagnose(const std::string& fault) {
  prepare();
  with_marked_allocations(kPoison, [&] { call_->run(); });
  const Finding again = examine(Coverage::kFull);
  throw WrongAnswer(again.fault.empty() ? fault : again.fault);
}

}  // namespace rollmark::bench
