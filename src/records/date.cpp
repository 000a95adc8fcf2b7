#include <array>
#include <cmath>
#include <cstring>
#include <ctime>

#include "records/cells.h"
#include "records/record.h"

namespace rollmark {
namespace {

// Formats for strptime, to which a space is any white space or none.
constexpr const char* kDays[] = {
    "%Y-%m-%d",      "%Y/%m/%d",           "%Y.%m.%d",      "%Y%m%d",    "%d.%m.%Y",
    "%d %b %Y",      "%d-%b-%Y",           "%b %d %Y",      "%b %d, %Y", "%a, %d %b %Y",
    "%a, %b %d, %Y", "%a %b %d %T UTC %Y", "%a %b %d %T %Y"};
constexpr const char* kDayFirst[] = {"%d/%m/%Y", "%d-%m-%Y"};
constexpr const char* kMonthFirst[] = {"%m/%d/%Y", "%m-%d-%Y"};
constexpr const char* kBeforeTime[] = {"T", ",", " at", ""};
constexpr const char* kTimes[] = {" %I:%M:%S %p", " %I:%M %p", " %H:%M:%S", " %H:%M"};
constexpr const char* kZones[] = {" UTC%z", " GMT%z", " %z", " UTC", " GMT"};

std::string format_time(std::time_t time) {
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

/// Reads into `parts` by the first format that fits, if any does, and gives the rest of the text.
const char* take_any(const char* text, const auto& formats, std::tm& parts) {
  for (const char* format : formats) {
    std::tm tried = parts;
    if (const char* rest = strptime(text, format, &tried)) {
      parts = tried;
      return rest;
    }
  }
  return text;
}

std::optional<std::time_t> time_by(const std::string& date, const auto& day_formats) {
  for (const char* format : day_formats) {
    std::tm parts{};
    const char* rest = strptime(date.c_str(), format, &parts);
    // Fewer than 8 digits could be split in more than one way.
    if (rest == nullptr || (format == std::string_view("%Y%m%d") && rest - date.c_str() != 8))
      continue;
    const bool short_year = parts.tm_year < 100 - 1900 && std::string_view(format).ends_with("%Y");
    if (short_year) parts.tm_year += 2000;
    const char* const clock = take_any(rest, kBeforeTime, parts);
    if (rest = take_any(clock, kTimes, parts); rest != clock) {
      if (*rest == '.' || *rest == ',') rest += 1 + std::strspn(rest + 1, "0123456789");
      rest = take_any(rest, kZones, parts);
    }
    const std::tm written = parts;
    const std::time_t time = timegm(&parts) - written.tm_gmtoff;
    // timegm makes 30 February a day in March.
    if (*rest == '\0' && parts.tm_mday == written.tm_mday && time >= 0) return time;
  }
  return std::nullopt;
}

/// From a spreadsheet's count of days since 1900, or from seconds since 1970.
std::optional<std::time_t> time_of_number(const std::string& text) {
  constexpr double kDaysTo1970 = 25569;
  const double number = parse_whole<double>(replace_all(text, ",", ".")).value_or(0);
  if (number > kDaysTo1970 && number < 1e5) return std::llround((number - kDaysTo1970) * 86400);
  return number > 1e9 && number < 1e10 ? std::optional<std::time_t>(number) : std::nullopt;
}

}  // namespace

std::string utc_now() { return format_time(std::time(nullptr)); }

Readings date_readings(std::string_view text) {
  const std::string date = replace_all(trim(text), "\u202F", " ");  // Some put this before "PM".
  std::optional<std::time_t> certain = time_of_number(date);
  if (!certain) certain = time_by(date, kDays);
  const auto reading = [&](const auto& formats) -> std::optional<Json> {
    if (date.empty()) return Json(date);
    const std::optional<std::time_t> time = certain ? certain : time_by(date, formats);
    return time ? std::optional(Json(format_time(*time))) : std::nullopt;
  };
  return {text, "is not a date such as 2026-01-31T09:30:00Z",
          "could have the day or the month first; write it as YYYY-MM-DD", reading(kDayFirst),
          reading(kMonthFirst)};
}

}  // namespace rollmark
