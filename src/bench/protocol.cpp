#include "bench/protocol.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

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

Json body_of(const Job& job) { return to_json(job); }
Json body_of(const Planning& planning) { return planning.body; }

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
  if (body.has("workload_file")) {
    job.workload_file = body["workload_file"].text();
    job.model = body["model"].text();
  }
  return job;
}

}  // namespace

Json to_json(const Job& job) {
  Json body =
      Json::object({{"what", to_json(job.what)}, {"source", job.source}, {"seed", job.seed}});
  for (const auto& [key, member] : kCounts) {
    if (job.*member) body.add(key, job.*member);
  }
  if (job.workload_file) body.add("workload_file", job.workload_file).add("model", job.model);
  return body;
}

std::string encode(const Message& message) {
  constexpr std::array kNames{"greeting", "job", "record", "planning"};
  Json body = std::visit([](const auto& held) { return body_of(held); }, message);
  return Json::object().add(kNames.at(message.index()), std::move(body)).dump() + '\n';
}

Message decode(std::string_view line) {
  const Json message = parse_json(line);
  if (message.has("greeting")) return read_greeting(message["greeting"]);
  if (message.has("job")) return read_job(message["job"]);
  if (message.has("planning")) return Planning{message["planning"]};
  if (!message["record"].has("schema")) message.expected("a greeting, a job or a record");
  Record record;
  from_json(message["record"], record);
  return record;
}

Channel::~Channel() { close(descriptor_); }

bool Channel::send(const Message& message) const {
  const std::string line = encode(message);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(sent);
  }
  return true;
}

std::optional<Message> Channel::receive(int timeout_ms) {
  size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    pollfd waiting{.fd = descriptor_, .events = POLLIN};
    if (closed_ || poll(&waiting, 1, timeout_ms) <= 0) return std::nullopt;
    std::array<char, 65536> chunk;
    const ssize_t size = read(descriptor_, chunk.data(), chunk.size());
    if (size <= 0) {
      closed_ = size == 0 || errno != EINTR;
      return std::nullopt;
    }
    const size_t searched = unread_.size();
    unread_.append(chunk.data(), size);
    end = unread_.find('\n', searched);
  }
  const std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return decode(line);
}

}  // namespace rollmark::bench
