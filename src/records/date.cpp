#include "records/date.h"

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <cmath>
#include <ctime>
#include <vector>

#include "rollmark/error.h"
#include "support/text.h"

namespace rollmark {
namespace {

constexpr int64_t kSecondsPerDay = 86400;
constexpr int64_t kEndOf9999 = 253'402'300'799;
constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 17> kFillers{"t",   "z",   "utc", "gmt", "at",  "of",
                                                    "st",  "nd",  "rd",  "th",  "mon", "tue",
                                                    "wed", "thu", "fri", "sat", "sun"};

/// A date as it was written.
struct Spelling {
  std::vector<std::string_view> numbers;  ///< Of the day, in their order.
  int named_month = 0;
  bool dotted = false;
  int64_t seconds = 0;  ///< From midnight UTC.
};

std::string format_time(std::time_t time) {
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::string_view take_while(std::string_view& text, bool (*test)(char)) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, test));
  text.remove_prefix(taken.size());
  return taken;
}

bool take(std::string_view& text, std::string_view any_of) {
  const bool found = !text.empty() && any_of.find(text[0]) != std::string::npos;
  if (found) text.remove_prefix(1);
  return found;
}

int value_of(std::string_view digits) { return parse_whole<uint16_t>(digits).value_or(UINT16_MAX); }

/// Takes what follows "8:" in "8:45:36.75 PM +01:00", and gives the seconds from midnight UTC.
std::optional<int64_t> take_time(int hour, std::string_view& text) {
  const int minute = value_of(take_while(text, is_digit));
  const int second = take(text, ":") ? value_of(take_while(text, is_digit)) : 0;
  if (take(text, ".,")) take_while(text, is_digit);
  text = trim(text);
  if (text.starts_with("\u202F")) text.remove_prefix(3);
  const std::string rest = lower_case(text.substr(0, 3));
  for (const std::string_view half : {"am", "a.m", "pm", "p.m"}) {
    if (!rest.starts_with(half)) continue;
    if (hour <= 12) hour = hour % 12 + (half[0] == 'p' ? 12 : 0);
    text = trim(text.substr(half.size()));
  }
  if (rest == "utc" || rest == "gmt") text.remove_prefix(3);
  int zone = 0;  // Minutes east.
  if (const int sign = text.starts_with('-') ? -1 : 1; take(text, "+-")) {
    const std::string_view digits = take_while(text, is_digit);
    zone = value_of(digits.substr(0, 2)) * 60;
    if (digits.size() > 2) zone += value_of(digits.substr(2));
    if (take(text, ":")) zone += value_of(take_while(text, is_digit));
    zone *= sign;
  }
  if (hour > 23 || minute > 59 || second > 60 || std::abs(zone) > 14 * 60) return std::nullopt;
  return int64_t{hour * 60 + minute - zone} * 60 + second;
}

/// False for a word that has no place in a date, such as a time zone's name.
bool note_word(const std::string& word, Spelling& spelling) {
  for (size_t i = 0; i < kMonths.size() && word.size() >= 3; ++i) {
    if (!kMonths[i].starts_with(word)) continue;
    spelling.named_month = static_cast<int>(i) + 1;
    return true;
  }
  return word.ends_with("day") || std::ranges::find(kFillers, word) != kFillers.end();
}

std::optional<Spelling> spell(std::string_view text) {
  Spelling spelling;
  while (!text.empty()) {
    if (is_letter(text[0])) {
      if (!note_word(lower_case(take_while(text, is_letter)), spelling)) return std::nullopt;
    } else if (const std::string_view digits = take_while(text, is_digit); digits.empty()) {
      spelling.dotted |= text[0] == '.';
      text.remove_prefix(1);
    } else if (take(text, ":")) {
      const std::optional<int64_t> seconds = take_time(value_of(digits), text);
      if (!seconds) return std::nullopt;
      spelling.seconds = *seconds;
    } else if (digits.size() == 8 && spelling.numbers.empty()) {
      spelling.numbers = {digits.substr(0, 4), digits.substr(4, 2), digits.substr(6)};
    } else {
      spelling.numbers.push_back(digits);
    }
  }
  if (spelling.numbers.size() != (spelling.named_month == 0 ? 3 : 2)) return std::nullopt;
  return spelling;
}

bool starts_with_year(const Spelling& spelling) { return spelling.numbers[0].size() == 4; }

DateOrder order_of(const Spelling& spelling) {
  if (spelling.named_month != 0 || starts_with_year(spelling)) return DateOrder::kUnknown;
  if (value_of(spelling.numbers[1]) > 12) return DateOrder::kMonthFirst;
  const bool day_first = value_of(spelling.numbers[0]) > 12 || spelling.dotted;
  return day_first ? DateOrder::kDayFirst : DateOrder::kUnknown;
}

/// Seconds since 1970, from a spreadsheet's days since 1900 or from those seconds themselves.
std::optional<int64_t> time_of_number(std::string text) {
  std::ranges::replace(text, ',', '.');
  const double number = parse_whole<double>(text).value_or(0);
  constexpr double kDaysTo1970 = 25569;
  if (number > kDaysTo1970 && number < 1e5) {
    return std::llround((number - kDaysTo1970) * kSecondsPerDay);
  }
  return number > 1e9 && number < 1e10 ? std::optional(static_cast<int64_t>(number)) : std::nullopt;
}

std::optional<int64_t> time_of(const Spelling& spelling, DateOrder order, std::string_view date) {
  std::vector<int> values;
  for (const std::string_view digits : spelling.numbers) values.push_back(value_of(digits));
  if (!starts_with_year(spelling)) std::rotate(values.begin(), values.end() - 1, values.end());
  if (spelling.named_month != 0) {
    values.insert(values.begin() + 1, spelling.named_month);
  } else if (!starts_with_year(spelling)) {
    if (const DateOrder shown = order_of(spelling); shown != DateOrder::kUnknown) order = shown;
    if (order == DateOrder::kUnknown && values[1] != values[2]) {
      throw InvalidArgument(excerpt(date) +
                            " could have the day or the month first; write it as YYYY-MM-DD");
    }
    if (order == DateOrder::kDayFirst) std::swap(values[1], values[2]);
  }
  const int year = values[0] < 100 ? 2000 + values[0] : values[0];
  if (year < 1970 || year > 9999 || values[1] > 12 || values[2] > 31) return std::nullopt;
  const std::chrono::year_month_day day = std::chrono::year(year) / values[1] / values[2];
  if (!day.ok()) return std::nullopt;
  const int64_t days = std::chrono::sys_days(day).time_since_epoch().count();
  return std::clamp<int64_t>(days * kSecondsPerDay + spelling.seconds, 0, kEndOf9999);
}

}  // namespace

std::string utc_now() { return format_time(std::time(nullptr)); }

DateOrder order_shown_by(std::string_view date) {
  const std::optional<Spelling> spelling = spell(date);
  return spelling ? order_of(*spelling) : DateOrder::kUnknown;
}

std::string normalize_date(std::string_view date, DateOrder order) {
  if (date.empty()) return {};
  const std::optional<Spelling> spelling = spell(date);
  const std::optional<int64_t> time =
      spelling ? time_of(*spelling, order, date) : time_of_number(std::string(date));
  if (!time) throw InvalidArgument(excerpt(date) + " is not a date such as 2026-01-31T09:30:00Z");
  return format_time(*time);
}

}  // namespace rollmark
