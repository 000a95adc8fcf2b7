#include "records/csv_columns.h"

#include "records/decode.h"
#include "records/encode.h"
#include "support/text.h"

namespace rollmark {
namespace {

template <class T, class Value>
concept Holds = std::same_as<T, Value> || std::same_as<T, std::optional<Value>>;

template <class T>
concept Numeric = Holds<T, double> || Holds<T, int64_t> || Holds<T, int>;

template <class T>
std::string to_cell(const T& member) {
  if constexpr (Holds<T, std::string>) {
    return text_cell(std::optional<std::string>(member).value_or(""));
  } else if constexpr (std::same_as<T, Status>) {
    return std::string(to_string(member));
  } else {
    const std::string json = encoded(member);
    return json == "null" || json == "{}" || json == "[]" ? "" : json;
  }
}

template <class T>
void from_cell(std::string_view cell, [[maybe_unused]] DecimalMark mark, T& member) {
  if constexpr (Holds<T, std::string>) {
    if (std::string text = cell_text(cell); !text.empty()) member = std::move(text);
  } else if constexpr (Holds<T, bool>) {
    member = cell_boolean(cell);
  } else {
    std::string respelled;
    if constexpr (Numeric<T>) cell = respelled = cell_number(cell, mark);
    if constexpr (std::same_as<T, Status>) cell = respelled = encoded(cell);
    JsonCursor in(cell);
    if (!in.take_null()) decode(in, member);
    if (!in.at_end()) throw InvalidArgument(excerpt(cell) + " holds more than one value");
  }
}

template <class T>
void add(std::vector<CsvColumn>& columns, std::string_view name, T& member) {
  if constexpr (std::same_as<T, std::string>) {
    if (name.ends_with("compute_capability") || name.find("driver") != std::string::npos) {
      columns.push_back(
          {std::string(name), false, [&member] { return version_cell(member); },
           [&member](std::string_view cell, DecimalMark) { member = cell_version(cell); }});
      return;
    }
  }
  columns.push_back(
      {std::string(name), Numeric<T>, [&member] { return to_cell(member); },
       [&member](std::string_view cell, DecimalMark mark) { from_cell(cell, mark, member); }});
}

void add(std::vector<CsvColumn>& columns, std::string_view /*name*/, GpuTarget target) {
  for_each_field(target,
                 [&](const std::string& key, auto& member) { add(columns, "gpu_" + key, member); });
}

void add(std::vector<CsvColumn>& columns, std::string_view /*name*/, Environment& environment) {
  for_each_field(environment, [&](std::string_view key, auto& member) {
    add(columns, key == "id" ? "environment_id" : key, member);
  });
  add(columns, "environment_extra", environment.unknown);
}

}  // namespace

std::vector<CsvColumn> csv_columns(ProfilerRow& row) {
  std::vector<CsvColumn> columns;
  for_each_field(row, [&](std::string_view name, auto&& member) { add(columns, name, member); });
  return columns;
}

}  // namespace rollmark
