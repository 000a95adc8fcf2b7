#include "cli/commands.h"
#include "report/format.h"
#include "shapes/profile.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

std::string describe(const ModelProfile& profile) {
  std::string text = profile.name + '\n';
  for (const auto& [key, title, value] : dimensions_of(profile)) {
    text += fmt::format("  {:<26}{}\n", key, value.value_or("-"));
  }
  if (!profile.notes.empty()) text += "\nDerived or defaulted:\n";
  for (const std::string& note : profile.notes) text += fmt::format("  {}\n", note);
  return text;
}

std::string built_in_table() {
  report::Table table;
  for (const ModelProfile& profile : built_in_profiles()) {
    std::vector<report::Field> row{{"Model", profile.name}};
    for (const auto& [key, title, value] : dimensions_of(profile)) {
      row.push_back({std::string(title), value.value_or("-"), report::Align::kRight});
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
