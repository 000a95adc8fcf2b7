#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/console.h"
#include "report/format.h"
#include "shapes/profile.h"

namespace rollmark::cli {
namespace {

std::string describe(const ModelProfile& profile) {
  std::string text = profile.name + '\n';
  for (const auto& [key, value] : dimensions_of(profile)) {
    text += fmt::format("  {:<26}{}\n", key, value.value_or("-"));
  }
  if (!profile.notes.empty()) text += "\nDerived or defaulted:\n";
  for (const std::string& note : profile.notes) text += fmt::format("  {}\n", note);
  return text;
}

std::string built_in_table() {
  // One for each of `dimensions_of`.
  constexpr std::array kTitles{"Hidden",      "Vocabulary",   "Q heads",  "KV heads", "Head size",
                               "MLP width",   "Expert width", "Layers",   "Context",  "Soft cap",
                               "Logit scale", "Experts",      "Per token"};
  report::Table table;
  for (const ModelProfile& profile : built_in_profiles()) {
    const std::vector<Dimension> dimensions = dimensions_of(profile);
    std::vector<report::Field> row{{"Model", profile.name}};
    for (size_t i = 0; i < kTitles.size(); ++i) {
      row.push_back({kTitles[i], dimensions.at(i).value.value_or("-"), report::Align::kRight});
    }
    table.add(row);
  }
  return fmt::format(
      "{}\nThe default is {}. --model also takes a config.json or params.json, a folder that\n"
      "holds one, or a model id in the local Hugging Face cache.\n",
      report::to_text(table), kDefaultModel);
}

std::string built_in_json() {
  std::string list;
  for (const ModelProfile& profile : built_in_profiles()) report::add_part(list, to_json(profile));
  return '[' + list + "]\n";
}

}  // namespace

int models_command(const std::optional<std::string>& model, bool as_json) {
  if (model) {
    print(as_json ? to_json(load_profile(*model)) + '\n' : describe(load_profile(*model)));
  } else {
    print(as_json ? built_in_json() : built_in_table());
  }
  return kExitDone;
}

}  // namespace rollmark::cli
