#include "shapes/config.h"

#include <cmath>

#include "embedded/families.h"

namespace rollmark {
namespace {

// Where a model with several towers keeps its language model.
constexpr std::string_view kTextSections[] = {"text_config", "llm_config", "language_config",
                                              "thinker_config.text_config", "decoder"};

// An entry is an object of defaults, or the name of the entry that it shares.
const Json& find_family(std::string_view name) {
  static const Json kFamilies = parse_json(embedded::families().front().content);
  const Json& entry = kFamilies[name];
  return entry.kind() == Json::Kind::kText ? kFamilies[entry.text()] : entry;
}

/// As JSON without its quotes, so that 4096 and "4096" agree.
std::string plain(const Json& json) { return replace_all(json.dump(), "\"", ""); }

/// Everything at this path below `json`, nulls included.
void find_all(const Json& json, std::string_view path, std::vector<const Json*>& found) {
  if (json.kind() == Json::Kind::kArray) {
    for (const Json& item : json.items()) find_all(item, path, found);
  } else if (path.empty()) {
    found.push_back(&json);
  } else if (const std::string_view key = path.substr(0, path.find('.')); json.has(key)) {
    const Json& last = json[key];
    for (const Json& member : json.members()) {
      if (member.key() == key && &member != &last && plain(member) != plain(last)) {
        reject("{} is given twice, with different values", key);
      }
    }
    find_all(last, path.substr(std::min(key.size() + 1, path.size())), found);
  }
}

std::vector<const Json*> values_in(const Json& json, std::string_view path) {
  std::vector<const Json*> found;
  find_all(json, path, found);
  std::erase_if(found, [](const Json* value) { return value->is_null(); });
  return found;
}

std::vector<double> numbers_in(const Json& json, std::string_view path) {
  std::vector<double> numbers;
  for (const Json* value : values_in(json, path)) numbers.push_back(value->number());
  return numbers;
}

}  // namespace

Config::Config(const Json& file) : file_(&file) {
  if (file.kind() != Json::Kind::kObject) reject("it is not a JSON object");
  for (const std::string_view key : kTextSections) {
    const std::vector<const Json*> section = values(key);
    if (section.size() != 1 || section[0]->kind() != Json::Kind::kObject) continue;
    file_ = section[0];
    nested_ = true;
    note("The language model is read from {}.", key);
    break;
  }
  family_name_ = (*file_)["model_type"].text();
  if (family_name_.empty()) family_name_ = file["model_type"].text();
  if (family_name_.empty() && file_->has("dim")) family_name_ = "params";  // Meta's params.json.
  family_ = &find_family(family_name_);
  outer_family_ = &find_family(file["model_type"].text());
  if (family_->is_null() && !family_name_.empty()) {
    note("No defaults are known for model_type {}.", Json(family_name_).dump());
  }
}

std::vector<const Json*> Config::values(std::string_view key) const {
  return values_in(*file_, key);
}

bool Config::mentions(Keys keys) const {
  std::vector<const Json*> found;
  for (const std::string_view key : keys) find_all(*file_, key, found);
  return !found.empty();
}

// A null in the file asks for the derived value, as it does in transformers, not for the default.
const Json& Config::source_of(Keys keys) {
  if (mentions(keys)) return *file_;
  for (const std::string_view key : keys) {
    if (!family_->has(key)) continue;
    note("{} is not in the file: {} is the default for {}.", key, (*family_)[key].text(),
         family_name_);
  }
  return *family_;
}

std::optional<int64_t> Config::size(Keys keys, Conflict conflict) {
  const Json& source = source_of(keys);
  std::optional<int64_t> chosen;
  std::string_view chosen_key;
  for (const std::string_view key : keys) {
    const std::vector<double> values = numbers_in(source, key);
    if (values.empty()) continue;
    const auto [smallest, largest] = std::ranges::minmax(values);
    if (!chosen) {
      chosen = checked_size(key, largest);
      chosen_key = key;
      if (smallest != largest) note("{} varies by layer: its largest is used.", key);
    } else if (largest != static_cast<double>(*chosen)) {
      const std::string both =
          fmt::format("{} is {} but {} is {}", chosen_key, *chosen, key, largest);
      if (conflict == Conflict::kRefuse) reject("{}: keep the right one", both);
      note("{}: {} is used.", both, chosen_key);
    }
  }
  return chosen;
}

int64_t Config::required_size(std::string_view name, Keys keys, Conflict conflict) {
  // transformers omits defaults from a nested section. A whole file without this value is damaged.
  if (nested_ || mentions(keys)) {
    if (const std::optional<int64_t> value = size(keys, conflict)) return *value;
  }
  reject("it has no {}, under any name that is known", name);
}

std::optional<double> Config::number(Keys keys) {
  const Json& source = source_of(keys);
  for (const std::string_view key : keys) {
    if (const auto numbers = numbers_in(source, key); !numbers.empty())
      return std::ranges::max(numbers);
  }
  return std::nullopt;
}

std::optional<bool> Config::flag(Keys keys) {
  const Json& source = source_of(keys);
  for (const std::string_view key : keys) {
    if (const auto found = values_in(source, key); !found.empty()) return found[0]->boolean();
  }
  return std::nullopt;
}

int64_t checked_size(std::string_view key, double value) {
  constexpr int64_t kMaxDimension = (int64_t{1} << 31) - 1;
  if (value < 1 || value > static_cast<double>(kMaxDimension) || value != std::floor(value)) {
    reject("{} must be a whole number from 1 to {}, not {}", key, kMaxDimension, value);
  }
  return static_cast<int64_t>(value);
}

}  // namespace rollmark
