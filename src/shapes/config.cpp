#include "shapes/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "embedded/families.h"
#include "rollmark/error.h"

namespace rollmark {
namespace {

// Where a model with several towers keeps its language model.
constexpr std::string_view kTextSections[] = {"text_config", "llm_config", "language_config",
                                              "thinker_config.text_config", "decoder"};

// An entry is an object of defaults, or the name of the entry that it shares.
std::optional<JsonObject> find_family(const std::string& name) {
  static const JsonObject kFamilies = JsonObject::parse(embedded::families().front().content);
  if (std::optional<JsonObject> own = kFamilies.object(name)) return own;
  const std::optional<std::string> shared = kFamilies.text(name);
  return shared ? kFamilies.object(*shared) : std::nullopt;
}

}  // namespace

Config::Config(const JsonObject& file) : file_(file) {
  for (const std::string_view key : kTextSections) {
    if (std::optional<JsonObject> section = file.object(key)) {
      file_ = std::move(*section);
      nested_ = true;
      note(fmt::format("The language model is read from {}.", key));
      break;
    }
  }
  const std::string untyped = file_.has("dim") ? "params" : "";  // Meta's params.json.
  family_name_ = file_.text("model_type").value_or(file.text("model_type").value_or(untyped));
  if (std::optional<JsonObject> family = find_family(family_name_)) {
    family_ = std::move(*family);
  } else if (!family_name_.empty()) {
    note(fmt::format("No defaults are known for model_type {}.", json_string(family_name_)));
  }
}

bool Config::mentions(Keys keys) const {
  return std::ranges::any_of(keys, [&](std::string_view key) { return file_.has(key); });
}

// A null in the file asks for the derived value, as it does in transformers, not for the default.
const JsonObject& Config::source_of(Keys keys) {
  if (mentions(keys)) return file_;
  for (const std::string_view key : keys) {
    if (const std::optional<std::string> value = family_.text(key)) {
      note(fmt::format("{} is not in the file: {} is the default for {}.", key, *value,
                       family_name_));
    }
  }
  return family_;
}

std::optional<int64_t> Config::size(Keys keys, Conflict conflict) {
  const JsonObject& source = source_of(keys);
  std::optional<int64_t> chosen;
  std::string_view chosen_key;
  for (const std::string_view key : keys) {
    const std::vector<double> values = source.numbers(key);
    if (values.empty()) continue;
    const auto [smallest, largest] = std::ranges::minmax(values);
    if (!chosen) {
      chosen = checked_size(key, largest);
      chosen_key = key;
      if (smallest != largest) note(fmt::format("{} varies by layer: its largest is used.", key));
    } else if (largest != static_cast<double>(*chosen)) {
      const std::string both =
          fmt::format("{} is {} but {} is {}", chosen_key, *chosen, key, largest);
      if (conflict == Conflict::kRefuse) throw InvalidArgument(both + ": keep the right one");
      note(fmt::format("{}: {} is used.", both, chosen_key));
    }
  }
  return chosen;
}

int64_t Config::required_size(std::string_view name, Keys keys, Conflict conflict) {
  // transformers omits defaults from a nested section. A whole file without this value is damaged.
  if (nested_ || mentions(keys)) {
    if (const std::optional<int64_t> value = size(keys, conflict)) return *value;
  }
  throw InvalidArgument(fmt::format("it has no {}, under any name that is known", name));
}

std::optional<double> Config::number(Keys keys) {
  const JsonObject& source = source_of(keys);
  for (const std::string_view key : keys) {
    if (const std::optional<double> value = source.number(key)) return value;
  }
  return std::nullopt;
}

std::optional<bool> Config::flag(std::string_view key) { return source_of({key}).flag(key); }

int64_t checked_size(std::string_view key, double value) {
  if (value < 1 || value > static_cast<double>(kMaxDimension) || value != std::floor(value)) {
    throw InvalidArgument(
        fmt::format("{} must be a whole number from 1 to {}, not {}", key, kMaxDimension, value));
  }
  return static_cast<int64_t>(value);
}

}  // namespace rollmark
