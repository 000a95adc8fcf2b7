#pragma once

#include <string>
#include <string_view>

// Any text, written so that a reader sees that text and nothing else happens.
namespace rollmark {

/// For an HTML element or a quoted attribute.
std::string html_text(std::string_view text);

/// For a Markdown table cell, or the middle of a line. Line breaks become spaces.
std::string markdown_text(std::string_view text);

/// The same, as code.
std::string markdown_code(std::string_view text);

}  // namespace rollmark
