#include "bench/sweep/python.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <sstream>

#include "base/variable.h"
#include "bench/sweep/remote_worker.h"
#include "support/text.h"

namespace rollmark::sweep {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0;
}

/// Links are not followed: .venv/bin/rollmark may be one, and its Python is the one beside it.
fs::path calling_folder() {
  const fs::path called = program_invocation_name;
  if (called.has_parent_path()) return called.parent_path();
  std::istringstream folders(variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (is_program(folder / called)) return folder;
  }
  return real_program().parent_path();
}

std::string interpreter() {
  if (std::string chosen = variable("ROLLMARK_PYTHON"); !chosen.empty()) return chosen;
  for (const char* name : {"python3", "python"}) {
    const fs::path beside = fs::absolute(calling_folder() / name);
    if (is_program(beside)) return beside;
  }
  return "python3";
}

}  // namespace

const fs::path& real_program() {
  static const fs::path path = fs::read_symlink("/proc/self/exe");
  return path;
}

Launch python_launch(const std::string& module) {
  Launch launch{{interpreter(), "-m", module, "--fd", std::to_string(Process::kChildSocket)}};
  launch.variables["PYTHONUNBUFFERED"] = "1";  // Or a crash would lose what it last printed.
  // In a build tree, the package that was built with this program wins over an installed one.
  const fs::path built = real_program().parent_path().parent_path() / "python";
  if (std::error_code error; fs::is_directory(built / "rollmark", error)) {
    const std::string rest = variable("PYTHONPATH");
    launch.variables["PYTHONPATH"] = built.string() + (rest.empty() ? "" : ":" + rest);
  }
  return launch;
}

const Json& ask_python(std::string_view topic, const Json& subject) try {
  static Connection planner(python_launch("rollmark.bench.planner"), false);
  static std::map<std::string, Json> replies;
  const Json question = Json::object({{topic, subject}});
  Json& reply = replies[question.dump()];
  if (reply.is_null()) reply = planner.ask(question, kStartSeconds);
  if (reply.has("refusal")) throw InvalidArgument(reply["refusal"].text());
  return reply["answer"];
} catch (const WorkerLost& lost) {
  reject("this workload or provider is planned in Python, which {}. {}", lost.what(),
         kPythonRemedy);
}

}  // namespace rollmark::sweep
