#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "rollmark/tensor.h"

// A flag's text as a value. Each reader gives nothing for a flag that is absent, and throws
// InvalidArgument, naming the flag and what it accepts, for text that is wrong.
namespace rollmark::cli {

/// The values that a numeric flag accepts, both ends included.
template <class Number>
struct Range {
  Number least;
  Number most;
  std::string words{};  ///< For messages, where "from 1 to 10" would not do.
};

/// "--top-p takes ACCEPTED, not 'GIVEN'".
[[noreturn]] void refuse(std::string_view flag, std::string_view accepted, std::string_view given);

/// What lies between the commas, without the spaces around it. Blanks are dropped.
std::vector<std::string> split_list(std::string_view text);

/// The items of every use of the flag.
std::vector<std::string> read_list(const Arguments& arguments, std::string_view flag);

/// For int64_t and double. A number that is repeated counts once.
template <class Number>
std::vector<Number> read_numbers(const Arguments& arguments, std::string_view flag,
                                 const Range<Number>& range);
template <class Number>
std::optional<Number> read_number(const Arguments& arguments, std::string_view flag,
                                  const Range<Number>& range);

/// "48GiB", "512 MiB", "1.5G". Every unit is a power of 1024, as a card's memory is sold.
std::optional<int64_t> read_bytes(const Arguments& arguments, std::string_view flag);

/// --device: "cpu", "cuda", "cuda:1".
std::optional<Device> read_device(const Arguments& arguments);

}  // namespace rollmark::cli
