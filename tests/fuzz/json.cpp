// Our JSON reader against nlohmann's.
#include <nlohmann/json.hpp>

#include "fuzz.h"
#include "records/json_cursor.h"

void rollmark::fuzz(const std::string& text) {
  using Json = nlohmann::json;
  require(Json(text).dump().size() >= text.size(), "decoded text is valid UTF-8");
  JsonCursor in(text);
  std::string copy;
  if (!accepts([&] { copy = in.copy(); })) return;
  const Json ours = Json::parse(copy, nullptr, false);
  require(!ours.is_discarded(), "a copy is strict JSON");
  require(JsonCursor(copy).copy() == copy, "a copy of a copy is the same");
  const Json theirs = Json::parse(text, nullptr, false);
  require(theirs.is_discarded() || ours == theirs, "both read the same value");
}
