#include "bench/sweep/points.h"

#include <fmt/core.h>

#include <set>

#include "rollmark/error.h"
#include "shapes/ladder.h"

namespace rollmark::sweep {
namespace {

using bench::Ladder;
using bench::Point;
using Sizes = std::vector<int64_t>;

constexpr std::string_view kSizeFlags = "--tokens, --batch-sizes, --seq-lens and --vocab-sizes";

Sizes given_or(const Sizes& given, const Sizes& otherwise) {
  return given.empty() ? otherwise : given;
}

/// What replaces the ladder's rungs; empty if nothing does.
Sizes given_rungs(const Request& request, Ladder ladder) {
  return ladder == Ladder::kDecode ? given_or(request.decode_batches, request.tokens)
                                   : request.tokens;
}

std::vector<Extent> explicit_extents(const Request& request, Ladder ladder) {
  const Sizes batches = given_or(request.batch_sizes, {8, 16, 32});
  const Sizes lengths =
      ladder == Ladder::kDecode ? Sizes{1} : given_or(request.seq_lens, {128, 512});
  require_few_enough({batches.size(), lengths.size()}, kSizeFlags);
  std::vector<Extent> extents;
  for (const int64_t batch : batches) {
    for (const int64_t seq_len : lengths) extents.push_back({batch, seq_len});
  }
  return extents;
}

std::vector<Extent> extents_of(const Request& request, Ladder ladder) {
  Sizes rungs = given_rungs(request, ladder);
  if (rungs.empty()) {
    if (request.has_explicit_shapes()) return explicit_extents(request, ladder);
    const auto& all = ladder == Ladder::kDecode ? kDecodeLadder : kTokenLadder;
    rungs.assign(all.begin(), all.end());
    if (takes_low_rungs(request, ladder)) rungs.resize(kLowRungs);
  }
  std::vector<Extent> extents;
  for (const int64_t rung : rungs) {
    extents.push_back(ladder == Ladder::kDecode ? Extent{rung, 1} : split_tokens(rung));
  }
  return extents;
}

Sizes vocabularies_of(const Request& request, const ModelChoice& model) {
  const bool modelless = request.has_explicit_shapes() && model.argument.empty();
  return given_or(request.vocab_sizes,
                  modelless ? Sizes{4096, 128256} : Sizes{model.profile.vocab_size});
}

void require_small_enough(Extent extent, int64_t vocab) {
  if (extent.batch > kMaxTokens / extent.seq_len) {
    throw InvalidArgument(
        fmt::format("--batch-sizes times --seq-lens may be at most {} tokens, and {} x {} is more",
                    kMaxTokens, extent.batch, extent.seq_len));
  }
  if (extent.batch * extent.seq_len > kMaxLogits / vocab) {
    throw InvalidArgument(fmt::format("{} may give at most {} logits, and {} x {} x {} is more",
                                      kSizeFlags, kMaxLogits, extent.batch, extent.seq_len, vocab));
  }
}

/// One point for each combination of settings that the workload tells apart.
std::vector<Point> distinct_settings(const Request& request, const bench::Workload& workload,
                                     const ModelProfile& model) {
  require_few_enough({request.top_ks.size(), request.top_ps.size(), request.temperatures.size(),
                      request.distributions.size()},
                     "--top-k, --top-p, --temperature and --distribution");
  const bool absent = workload.absent_from(model).has_value();
  std::vector<Point> points;
  std::set<Params> seen;
  for (const std::string& distribution : request.distributions) {
    for (const double temperature : request.temperatures) {
      for (const int64_t top_k : request.top_ks) {
        for (const double top_p : request.top_ps) {
          const Point point{model, 1, 1, model.vocab_size, top_k, top_p, temperature, distribution};
          const Params params = absent ? Params{} : workload.params(point);
          if (seen.insert(params).second) points.push_back(point);
        }
      }
    }
  }
  return points;
}

}  // namespace

std::vector<Point> points_of(const Request& request, const bench::Workload& workload,
                             const ModelChoice& model) {
  const std::vector<Point> settings = distinct_settings(request, workload, model.profile);
  const std::vector<Extent> extents = extents_of(request, workload.ladder());
  const Sizes vocabularies = vocabularies_of(request, model);
  require_few_enough({extents.size(), vocabularies.size()}, kSizeFlags);
  require_few_enough({extents.size(), vocabularies.size(), settings.size()},
                     "the lists of sizes, --top-k, --top-p and --temperature");
  std::vector<Point> points;
  for (Point point : settings) {
    for (const int64_t vocab : vocabularies) {
      for (const Extent extent : extents) {
        require_small_enough(extent, vocab);
        point.batch = extent.batch;
        point.seq_len = extent.seq_len;
        point.vocab = vocab;
        points.push_back(point);
      }
    }
  }
  return points;
}

bool takes_low_rungs(const Request& request, Ladder ladder) {
  return request.device == Device{} && !request.has_explicit_shapes() &&
         given_rungs(request, ladder).empty();
}

void require_few_enough(std::initializer_list<size_t> counts, std::string_view flags) {
  size_t product = 1;
  for (const size_t count : counts) {
    product *= count;
    if (product > kMaxCases) {
      throw InvalidArgument(fmt::format(
          "{} together may give at most {} cases: split the sweep into runs", flags, kMaxCases));
    }
  }
}

}  // namespace rollmark::sweep
