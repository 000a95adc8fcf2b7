#pragma once

#include "bench/workload.h"

namespace rollmark::bench {

/// What a subclass of rollmark.Workload says of itself, apart from its code.
struct Declaration {
  std::string name;
  std::string title{};
  std::string description{};
  bool decode = false;
  bool train = true;
  std::vector<Setting> settings{};
  std::string file{};  ///< Empty if it is built in.
};

/// Runs the file in Python. Throws InvalidArgument, with the line of a mistake.
std::vector<Declaration> declarations_in(const std::string& file);

/// NAME, or NAME-train. Its shapes and memory come from Python, which the first such question
/// starts. They throw InvalidArgument, too.
std::unique_ptr<Workload> python_workload(Declaration declared, bool trains);

}  // namespace rollmark::bench
