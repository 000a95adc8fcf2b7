#include "bench/protocol.h"

#include <array>

#include "records/json.h"

namespace rollmark::bench {
namespace {

constexpr std::array kCounts{std::pair{"warmup", &Job::warmup}, std::pair{"repeat", &Job::repeat},
                             std::pair{"memory_limit_bytes", &Job::memory_limit_bytes}};

Json body_of(const Record& record) { return to_json(record); }

Json body_of(const Greeting& greeting) {
  Json providers = Json::array();
  for (const auto& [workload, provider, obstacle] : greeting.providers) {
    providers.push(
        Json::object({{"workload", workload}, {"provider", provider}, {"obstacle", obstacle}}));
  }
  return Json::object({{"obstacle", greeting.obstacle},
                       {"device_count", greeting.device_count},
                       {"free_bytes", greeting.free_bytes},
                       {"environment", to_json(greeting.environment)},
                       {"providers", providers},
                       {"device_uuid", greeting.device_uuid}});
}

Json body_of(const Job& job) {
  Json body =
      Json::object({{"what", to_json(job.what)}, {"source", job.source}, {"seed", job.seed}});
  for (const auto& [key, member] : kCounts) {
    if (job.*member) body.add(key, job.*member);
  }
  return body;
}

Greeting read_greeting(const Json& body) {
  Greeting greeting{body["obstacle"].text(), body["device_count"].integer<int>(),
                    body["free_bytes"].integer()};
  greeting.device_uuid = body["device_uuid"].text();
  from_json(body["environment"], greeting.environment);
  for (const Json& entry : body["providers"].items()) {
    greeting.providers.push_back(
        {entry["workload"].text(), entry["provider"].text(), entry["obstacle"].text()});
  }
  return greeting;
}

Job read_job(const Json& body) {
  Job job{.source = body["source"].text(), .seed = body["seed"].integer<uint64_t>()};
  from_json(body["what"], job.what);
  for (const auto& [key, member] : kCounts) {
    if (body.has(key)) job.*member = body[key].integer();
  }
  return job;
}

}  // namespace

std::string encode(const Message& message) {
  constexpr std::array kNames{"greeting", "job", "record"};
  Json body = std::visit([](const auto& held) { return body_of(held); }, message);
  return Json::object().add(kNames.at(message.index()), std::move(body)).dump() + '\n';
}

Message decode(std::string_view line) {
  const Json message = parse_json(line);
  if (message.has("greeting")) return read_greeting(message["greeting"]);
  if (message.has("job")) return read_job(message["job"]);
  if (!message["record"].has("schema")) message.expected("a greeting, a job or a record");
  Record record;
  from_json(message["record"], record);
  return record;
}

}  // namespace rollmark::bench
