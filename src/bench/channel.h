#pragma once

#include <optional>
#include <string>

#include "bench/protocol.h"

namespace rollmark::bench {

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
