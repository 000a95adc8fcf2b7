#include "bench/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace rollmark::bench {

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
