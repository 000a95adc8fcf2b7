#include "report/shares.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "support/text.h"

namespace rollmark::report {
namespace {

struct Progress {
  std::set<std::string> cases;
  int rows = 0;
};

/// What is here of one start of a sweep.
struct Launch {
  std::map<int, Progress> by_rank;
  int ranks = 0;
  int busy_ranks = 0;
  std::string date;

  void add(const Record& record) {
    const Share& share = *record.share;
    if (share.rank < 0 || share.rank >= share.ranks) return;
    by_rank[share.rank].cases.insert(record.what.key());
    by_rank[share.rank].rows = share.rows;
    ranks = share.ranks;
    busy_ranks = std::max(busy_ranks, share.busy_ranks);
    if (date.empty()) date = record.environment.date;
  }

  std::vector<std::string> faults() const {
    std::vector<std::string> found;
    const auto note_gap = [&](int first, int end) {
      if (first >= end) return;
      found.push_back(end - first == 1 ? fmt::format("the share of rank {} is missing", first)
                                       : fmt::format("the shares of ranks {} to {} are missing",
                                                     first, end - 1));
    };
    int next = 0;
    for (const auto& [rank, progress] : by_rank) {
      note_gap(next, std::min(rank, busy_ranks));
      next = rank + 1;
      if (std::ssize(progress.cases) >= progress.rows) continue;
      found.push_back(
          fmt::format("rank {} has {} of its {} rows", rank, progress.cases.size(), progress.rows));
    }
    note_gap(next, busy_ranks);
    return found;
  }
};

std::vector<Launch> launches_of(const std::vector<const Record*>& sweep) {
  std::map<std::string_view, Launch> named;
  std::vector<const Record*> made_up;
  for (const Record* record : sweep) {
    if (record->share->launch.empty()) {
      made_up.push_back(record);
    } else {
      named[record->share->launch].add(*record);
    }
  }
  if (named.empty()) named[""];
  std::vector<Launch> launches;
  for (auto& [name, launch] : named) {
    for (const Record* record : made_up) launch.add(*record);
    launches.push_back(std::move(launch));
  }
  return launches;
}

}  // namespace

std::vector<std::string> missing_shares(std::span<const Record> records) {
  std::map<std::string_view, std::vector<const Record*>> sweeps;
  for (const Record& record : records) {
    if (record.share) sweeps[record.share->sweep].push_back(&record);
  }
  std::vector<std::string> sentences;
  for (const auto& [name, sweep] : sweeps) {
    for (const Launch& launch : launches_of(sweep)) {
      const std::vector<std::string> faults = launch.faults();
      if (faults.empty()) continue;
      sentences.push_back(on_one_line(fmt::format(
          "Sweep {0} of {1}, over {2} ranks, is incomplete: {3}. Run its command again with "
          "--resume FOLDER, under its launcher or with --share RANK/{2}.",
          name, launch.date, launch.ranks, fmt::join(faults, "; "))));
    }
  }
  return sentences;
}

}  // namespace rollmark::report
