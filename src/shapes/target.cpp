#include "shapes/target.h"

#include "base/units.h"
#include "embedded/targets.h"
#include "support/json.h"

namespace rollmark {
namespace {

Target read_target(const EmbeddedFile& file) {
  const Json fields = parse_json(file.content);
  const auto texts = [&](std::string_view key) {
    std::vector<std::string> all;
    for (const Json& item : fields[key].items()) all.push_back(lower_case(item.text()));
    return all;
  };
  return {.name = std::string(file.stem()),
          .device = fields["device"].text(),
          .architecture = fields["architecture"].text(),
          .runtime = fields["runtime"].text(),
          .device_kind = fields["device_kind"].text(),
          .memory_gb = fields["memory_gb"].integer(),
          .usable_bytes = static_cast<int64_t>(fields["usable_gib"].number() * kGiB),
          .reported_names = texts("reported_names"),
          .lookalikes = texts("lookalikes")};
}

}  // namespace

const std::vector<Target>& targets() {
  static const std::vector<Target> kTargets = [] {
    std::vector<Target> all;
    for (const EmbeddedFile& file : embedded::targets()) all.push_back(read_target(file));
    return all;
  }();
  return kTargets;
}

const Target& find_target(std::string_view name) {
  std::vector<std::string> names;
  for (const Target& target : targets()) {
    if (lower_case(target.name) == lower_case(name)) return target;
    names.push_back(target.name);
  }
  reject("there is no target '{}': {}", name, suggest(name, names));
}

const Target* target_of(std::string_view device, std::string_view architecture,
                        std::optional<double> memory_gb) {
  const std::string name = lower_case(device);
  const auto in_name = [&](const std::string& part) {
    return name.find(part) != std::string::npos;
  };
  for (const Target& target : targets()) {
    const auto sold = static_cast<double>(target.memory_gb);  // A driver keeps some for itself.
    if (memory_gb && (*memory_gb < 0.9 * sold || *memory_gb > 1.01 * sold)) continue;
    if (std::ranges::any_of(target.lookalikes, in_name)) continue;
    const bool same_chip =
        memory_gb && letters_and_digits(architecture) == letters_and_digits(target.architecture);
    if (same_chip || std::ranges::any_of(target.reported_names, in_name)) return &target;
  }
  return nullptr;
}

}  // namespace rollmark
