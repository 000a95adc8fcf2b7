#include "bench/protocol.h"

#include <array>
#include <nlohmann/json.hpp>

#include "records/json.h"

namespace rollmark::bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Availability, workload, provider, obstacle)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Greeting, obstacle, device_count, free_bytes, environment,
                                   providers)

namespace {

using nlohmann::json;

constexpr std::array kCounts{std::pair{"warmup", &Job::warmup}, std::pair{"repeat", &Job::repeat},
                             std::pair{"memory_limit_bytes", &Job::memory_limit_bytes}};

json wrapped(const Greeting& greeting) { return {{"greeting", greeting}}; }
json wrapped(const Record& record) { return {{"record", record}}; }

json wrapped(const Job& job) {
  json body{{"what", job.what}, {"source", job.source}, {"seed", job.seed}};
  for (const auto& [key, member] : kCounts) {
    if (const std::optional<int64_t>& count = job.*member) body[key] = *count;
  }
  return {{"job", body}};
}

Job read_job(const json& body) {
  Job job{body.at("what").get<Case>(), body.at("source").get<std::string>(),
          body.at("seed").get<uint64_t>()};
  for (const auto& [key, member] : kCounts) {
    if (body.contains(key)) job.*member = body.at(key).get<int64_t>();
  }
  return job;
}

}  // namespace

std::string encode(const Message& message) {
  return dump_json(std::visit([](const auto& body) { return wrapped(body); }, message)) + '\n';
}

Message decode(std::string_view line) {
  const json message = json::parse(line);
  if (message.contains("greeting")) return message.at("greeting").get<Greeting>();
  if (message.contains("job")) return read_job(message.at("job"));
  return message.at("record").get<Record>();
}

}  // namespace rollmark::bench
