#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rollmark {

/// The present as `Environment::date` has it: "2026-01-31T09:30:00Z".
std::string utc_now();

/// How a file writes a date such as 01/02/2026.
enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };

/// The order that this date can only be in: 25/12/2026 has the day first.
DateOrder order_shown_by(std::string_view date);

/// A date in one of the usual spellings, or a spreadsheet's count of days, in the form of
/// `utc_now`. With no zone it is UTC. Empty stays empty. Throws InvalidArgument if it is no date,
/// or could be two.
std::string normalize_date(std::string_view date, DateOrder order = DateOrder::kUnknown);

}  // namespace rollmark
