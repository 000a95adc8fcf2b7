// Whatever is read as records can be judged, and survives each format.
#include "fuzz.h"
#include "records/read.h"
#include "records/write.h"
#include "report/check.h"
#include "report/compare.h"

void rollmark::fuzz(const std::string& text) {
  std::vector<Record> records;
  if (!accepts([&] { records = parse_records(text, "input").records; })) return;
  for (const auto format : {RecordFormat::kJsonl, RecordFormat::kJson, RecordFormat::kCsv}) {
    const std::string saved = decode_text(format_records(records, format));
    require(parse_records(saved, "saved").records == records, "records read back as they were");
  }
  for (const Record& record : records) report::broken_rules(record);
  const std::vector<report::Comparison> comparisons = report::compare(records, records, {});
  for (const report::Comparison& one : comparisons)
    require(one.regressions.empty(), "nothing regresses from itself");
  report::comparison_markdown(comparisons, 0.05);
}
