#include "support/nearest.h"

#include <algorithm>
#include <numeric>

#include "support/text.h"

namespace rollmark {
namespace {

// Insertions, deletions, replacements and swaps of neighbours cost one each.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest(std::string_view typed, const std::vector<std::string>& names) {
  const std::string wanted = letters_and_digits(typed);
  std::optional<std::string> best;
  size_t best_distance = std::string::npos;
  for (const std::string& name : names) {
    const std::string plain = letters_and_digits(name);
    const size_t distance = edit_distance(wanted, plain);
    const bool close = distance <= std::max<size_t>(1, wanted.size() / 3) ||
                       (wanted.size() >= 3 && plain.starts_with(wanted)) ||
                       (plain.size() >= 4 && wanted.find(plain) != std::string::npos);
    if (close && distance < best_distance) {
      best = name;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view typed, const std::vector<std::string>& names) {
  const std::optional<std::string> guess = nearest(typed, names);
  std::string message = guess ? "did you mean " + *guess + "? Choose from " : "choose from ";
  for (const std::string& name : names) message += (&name == names.data() ? "" : ", ") + name;
  return message;
}

}  // namespace rollmark
