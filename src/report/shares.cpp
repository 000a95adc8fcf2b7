#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "report/check.h"
#include "report/format.h"
#include "support/text.h"

namespace rollmark::report {
namespace {

using Records = std::vector<const Record*>;

/// What one start of a sweep lacks. Empty if it is whole.
std::string gaps_in(const Records& launch) {
  std::map<int, std::set<Case>> cases_of_rank;
  std::map<int, int> rows_of_rank;
  int busy_ranks = 0;
  for (const Record* record : launch) {
    cases_of_rank[record->share->rank].insert(record->what);
    rows_of_rank[record->share->rank] = record->share->rows;
    busy_ranks = std::max(busy_ranks, record->share->busy_ranks);
  }
  std::string gaps;
  const auto add = [&](const std::string& gap) { add_part(gaps, gap, "; "); };
  const auto add_absent = [&](int first, int last) {
    if (first == last) add(fmt::format("the share of rank {} is missing", first));
    if (first < last) add(fmt::format("the shares of ranks {} to {} are missing", first, last));
  };
  int next = 0;
  for (const auto& [rank, cases] : cases_of_rank) {
    add_absent(next, std::min(rank, busy_ranks) - 1);
    next = rank + 1;
    if (std::ssize(cases) >= rows_of_rank[rank]) continue;
    add(fmt::format("rank {} has {} of its {} rows", rank, cases.size(), rows_of_rank[rank]));
  }
  add_absent(next, busy_ranks - 1);
  return gaps;
}

}  // namespace

std::vector<std::string> missing_shares(std::span<const Record> records) {
  std::map<std::string_view, std::map<std::string_view, Records>> sweeps;
  for (const Record& record : records) {
    const std::optional<Share>& share = record.share;
    if (!share || share->rank < 0 || share->rank >= share->ranks) continue;
    sweeps[share->sweep][share->launch].push_back(&record);
  }
  std::vector<std::string> sentences;
  for (auto& [sweep, launches] : sweeps) {
    // Rows that were measured later, to fill a gap, name no launch and count for each.
    const Records later = launches.size() > 1 ? std::exchange(launches[""], {}) : Records();
    for (auto& [name, launch] : launches) {
      if (launch.empty()) continue;
      launch.insert(launch.end(), later.begin(), later.end());
      const std::string gaps = gaps_in(launch);
      if (gaps.empty()) continue;
      sentences.push_back(on_one_line(fmt::format(
          "Sweep {0} of {1}, over {2} ranks, is incomplete: {3}. Run its command again with "
          "--resume FOLDER, under its launcher or with --share RANK/{2}.",
          sweep, launch[0]->environment.date, launch[0]->share->ranks, gaps)));
    }
  }
  return sentences;
}

}  // namespace rollmark::report
