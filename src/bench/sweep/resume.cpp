#include "bench/sweep/resume.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "records/read.h"
#include "records/write.h"
#include "support/text.h"

namespace rollmark::sweep {
namespace {

namespace fs = std::filesystem;

std::vector<Record> read_stream(const fs::path& stream) {
  std::error_code error;
  if (record_format_of(stream) != RecordFormat::kJsonl || !is_regular_file(stream, error)) {
    reject("--resume takes the .jsonl file of an earlier run, and {} is not one", stream.string());
  }
  try {
    return read_records({stream}).records;
  } catch (const InvalidArgument& fault) {
    reject("--resume: {}", fault.what());
  }
}

/// "--seed 7" or "no --seed", from a reproduction command.
std::string flag_in(const std::string& command, const std::string& flag) {
  const size_t at = (command + ' ').find(' ' + flag + ' ');  // Not a setting such as --seed-rows.
  if (at == std::string::npos) return "no " + flag;
  return command.substr(at + 1, command.find(" --", at + 1) - at - 1);
}

/// All that bears on a row's figures besides its case, each as a phrase. A peer's version counts
/// only if `other` has that peer too, since one may be installed in order to go on.
std::vector<std::string> conditions(const std::string& command, const Environment& environment,
                                    const Environment& other) {
  const std::string variables = command.substr(0, command.find("rollmark run"));
  std::vector<std::string> phrases{
      "the environment " + environment.id,
      fmt::format("commit {}{}", environment.commit.empty() ? "unknown" : environment.commit,
                  environment.dirty == true ? " with changes" : ""),
      "a build by " + environment.compiler,
      variables.empty() ? "no variable set" : variables + "set"};
  for (const char* flag : {"--smoke", "--seed", "--warmup", "--repeat", "--memory-limit",
                           "--provider", "--workload-file"}) {
    phrases.push_back(flag_in(command, flag));
  }
  for (const auto& [package, version] : environment.peers) {
    if (other.peers.contains(package)) phrases.push_back(package + ' ' + version);
  }
  return phrases;
}

std::string difference(const std::string& then, const std::string& now) {
  return fmt::format("--resume: that run had {}, and this one has {}; start a new run instead",
                     then, now);
}

std::string version_of(const std::optional<Source>& source) {
  if (!source || source->name.empty()) return "code in no repository or package";
  if (source->commit.empty()) return source->name + ' ' + source->version;
  return fmt::format("{} at commit {}{}", source->name, source->commit,
                     source->dirty == true ? " with changes" : "");
}

/// Why the row cannot stand for this case; empty if it can.
std::string difference(const Record& row, const PlannedCase& planned, const Environment& present) {
  auto then = conditions(row.command, row.environment, present);
  auto now = conditions(planned.command, present, row.environment);
  then.insert(then.end(), {version_of(row.provider_source), version_of(row.workload_source)});
  now.insert(now.end(), {version_of(planned.provider_source), version_of(planned.workload_source)});
  const auto [one, other] = std::ranges::mismatch(then, now);
  if (one != then.end()) return difference(*one, *other);
  if (row.code_digest == planned.code_digest) return "";
  std::string users = planned.job.source;
  if (planned.workload_source) {
    users += (users.empty() ? "" : " or ") + planned.job.workload_file.value_or("");
  }
  return fmt::format("--resume: {} has changed since that run; start a new run instead",
                     users.empty() ? "Rollmark's uncommitted code" : "the code of " + users);
}

Earlier read_share(const Request& request, const std::string& sweep) {
  const fs::path& given = *request.resume;
  std::error_code error;
  const fs::path folder = is_regular_file(given, error) ? given.parent_path() / "." : given;
  std::string refusal = fmt::format(
      "--resume takes the folder of a sweep with these flags and as many ranks, and {} is not one",
      given.string());
  const std::string seed = fmt::format("--seed {}", request.seed);  // Part of a sweep's name.
  Earlier found;
  std::tuple<bool, std::string, fs::path> best;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
    if (record_format_of(file) != RecordFormat::kJsonl || !file.is_regular_file(error)) continue;
    const std::vector<Record> rows = read_stream(file);
    if (rows.empty() || !rows.back().share) continue;
    const Record& last = rows.back();
    if (const std::string then = flag_in(last.command, "--seed"); then != seed) {
      refusal = difference(then, seed);
    }
    // This rank's streams before those of others, and then the latest.
    const bool is_own = last.share->rank == request.placement.rank;
    const std::tuple order(is_own, last.environment.date, file.path().lexically_normal());
    if (last.share->sweep != sweep || order < best) continue;
    best = order;
    found = is_own ? Earlier{std::get<fs::path>(order), rows, last} : Earlier{.last = last};
  }
  if (!found.last) throw InvalidArgument(refusal);
  return found;
}

}  // namespace

Earlier read_earlier(const Request& request, const std::string& sweep) {
  if (!request.resume) return {};
  if (request.placement.is_shared()) return read_share(request, sweep);
  Earlier earlier{*request.resume, read_stream(*request.resume)};
  if (!earlier.rows.empty()) earlier.last = earlier.rows.back();
  return earlier;
}

void require_same_run(const Earlier& earlier, const std::vector<PlannedCase>& cases,
                      Environment present) {
  if (!earlier.last) return;
  const Record& last = *earlier.last;
  const bool is_own = !earlier.rows.empty();
  // Another rank may have had another kind of device, and other providers.
  if (!is_own) present.id = last.environment.id;
  const auto same =
      std::ranges::find(cases, last.what, [](const auto& planned) { return planned.job.what; });
  const PlannedCase as_it_was{.command = last.command,
                              .code_digest = last.code_digest,
                              .provider_source = last.provider_source,
                              .workload_source = last.workload_source};
  const std::string why = difference(last, same == cases.end() ? as_it_was : *same, present);
  if (!why.empty()) throw InvalidArgument(why);
  if (is_own && same == cases.end()) {
    reject("--resume needs the earlier run's flags as well, and these do not select its row {}",
           last.what.describe());
  }
}

std::vector<Record> take_finished(std::vector<PlannedCase>& cases, const std::vector<Record>& rows,
                                  const Environment& present) {
  std::map<Case, const PlannedCase*> left;
  for (const PlannedCase& planned : cases) left[planned.job.what] = &planned;
  // A file may hold several runs, and a case's latest row counts.
  std::vector<Record> finished;
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    const auto planned = left.find(row->what);
    if (planned == left.end() || !difference(*row, *planned->second, present).empty()) continue;
    left.erase(planned);
    finished.push_back(*row);
  }
  std::ranges::reverse(finished);
  std::erase_if(cases, [&](const auto& planned) { return !left.contains(planned.job.what); });
  return finished;
}

}  // namespace rollmark::sweep
