#include "records/collector.h"

#include <fmt/core.h>

#include <ranges>

#include "records/fields.h"

namespace rollmark {
namespace {

/// Of every member, so that no set of different records shares a few hashes.
template <class T>
void mix(size_t& hash, const T& value) {
  if constexpr (requires { std::hash<T>{}(value); }) {
    hash = (hash ^ std::hash<T>{}(value)) * 0x100000001B3;
  } else if constexpr (std::ranges::range<T>) {
    for (const auto& element : value) mix(hash, element);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) mix(hash, *value);
  } else if constexpr (requires { value.second; }) {
    mix(hash, value.first);
    mix(hash, value.second);
  } else {
    for_each_field(value, [&](const char*, const auto& member) { mix(hash, member); });
    mix(hash, value.unknown);
  }
}

}  // namespace

void Collector::add(Record record, Origin origin) {
  size_t hash = 0;
  mix(hash, record);
  for (auto [met, end] = index_by_hash_.equal_range(hash); met != end; ++met) {
    if (set_.records[met->second] == record) return;
  }
  if (std::ssize(set_.records) == kMaxRecords) {
    throw InvalidArgument(fmt::format("there are more records than the limit of {}", kMaxRecords));
  }
  index_by_hash_.emplace(hash, set_.records.size());
  set_.records.push_back(std::move(record));
  set_.origins.push_back(std::move(origin));
}

void Collector::warn(const Origin& origin, std::string_view what) {
  set_.warnings.push_back(fmt::format("{}: {}", origin.describe(), what));
}

}  // namespace rollmark
