#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "records/record.h"
#include "support/json.h"

// The supervisor and a worker exchange one JSON line per message over a socket of their own. A
// worker is started as `rollmark worker --fd N --device D` or `python -m rollmark.worker --fd N
// --device D`, sends a Greeting, and then answers each Job with a Record until the socket closes.
namespace rollmark::bench {

/// Whether one provider of one workload can run in this worker.
struct Availability {
  std::string workload;
  std::string provider;
  std::string obstacle;  ///< The cause and the remedy; empty if it can run.
};

struct Greeting {
  std::string obstacle;  ///< Why the worker cannot use the device at all; empty if it can.
  int device_count = 0;
  int64_t free_bytes = 0;
  /// What the worker knows: the device, driver, runtime, PyTorch and peers.
  Environment environment;
  std::vector<Availability> providers;  ///< The built-in ones that this kind of worker serves.
  std::string device_uuid{};  ///< Empty if unknown. It names hardware, so no record holds it.
};

struct Job {
  Case what;
  std::string source;  ///< "file.py:function" or "module:function" if it is a user's, else empty.
  uint64_t seed = 0;
  std::optional<int64_t> warmup;
  std::optional<int64_t> repeat;
  std::optional<int64_t> memory_limit_bytes;
  /// For a workload in Python: its file, which is empty if it is built in, and the profile as JSON.
  std::optional<std::string> workload_file{};
  std::string model{};
};

Json to_json(const Job& job);

/// A question to the process that plans in Python, or its answer.
struct Planning {
  Json body;
};

/// The reply to a Job is a Record without command, environment, predicted_gb and smoke, which the
/// supervisor adds. After a `fail` the supervisor replaces the worker.
using Message = std::variant<Greeting, Job, Record, Planning>;

/// One line, with its "\n".
std::string encode(const Message& message);
/// Throws if the line is no message.
Message decode(std::string_view line);

/// Messages over a stream socket, which it owns.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// False if the other side has gone.
  bool send(const Message& message) const;

  /// The next message. There is none if the other side has gone, if a signal was handled, or if
  /// nothing arrived for `timeout_ms` (-1 waits for ever). Throws on a line that is no message.
  std::optional<Message> receive(int timeout_ms = -1);

  /// Whether `receive` has found that the other side has gone.
  bool closed() const { return closed_; }

 private:
  int descriptor_;
  std::string unread_;
  bool closed_ = false;
};

}  // namespace rollmark::bench
