#include "support/markup.h"

#include <algorithm>
#include <cctype>

namespace rollmark {
namespace {

bool is_control(unsigned char c) { return c < ' ' || c == 0x7f; }

/// Null if the character needs none.
const char* entity_for(char c) {
  switch (c) {
    case '&':
      return "&amp;";
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    default:
      return nullptr;
  }
}

/// An underscore inside a word means nothing to Markdown, and names are full of them.
bool is_inside_word(std::string_view text, size_t at) {
  const auto is_letter = [&](size_t i) {
    return std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  return at > 0 && at + 1 < text.size() && is_letter(at - 1) && is_letter(at + 1);
}

}  // namespace

std::string html_text(std::string_view text) {
  std::string html;
  for (const char c : text) {
    if (const char* entity = c == '"' ? "&quot;" : entity_for(c)) {
      html += entity;
    } else {
      html += is_control(c) && c != '\n' && c != '\t' ? ' ' : c;
    }
  }
  return html;
}

std::string markdown_text(std::string_view text) {
  constexpr std::string_view kMarks = "\\|`*[]~$#";
  std::string markdown;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (const char* entity = entity_for(c)) {
      markdown += entity;
      continue;
    }
    if (c == '_' ? !is_inside_word(text, i) : kMarks.find(c) != std::string_view::npos)
      markdown += '\\';
    markdown += is_control(c) ? ' ' : c;
  }
  return markdown;
}

std::string markdown_code(std::string_view text) {
  // Renderers disagree about these inside a code span in a table.
  const bool plain = !text.empty() && text.find_first_of("`|<\\") == std::string_view::npos &&
                     std::ranges::none_of(text, is_control);
  return plain ? '`' + std::string(text) + '`' : "<code>" + markdown_text(text) + "</code>";
}

}  // namespace rollmark
