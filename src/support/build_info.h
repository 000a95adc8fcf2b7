#pragma once

#include <string_view>

namespace rollmark {

struct BuildInfo {
  std::string_view version;
  std::string_view commit;  ///< Empty if unknown.
  bool dirty;               ///< The sources differed from that commit.
  std::string_view compiler;
};

const BuildInfo& build_info();

}  // namespace rollmark
