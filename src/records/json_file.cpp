#include "records/json_file.h"

#include <algorithm>

#include "records/date.h"
#include "records/decode.h"
#include "records/encode.h"
#include "records/export.h"
#include "records/profiler_row.h"

namespace rollmark {
namespace {

/// How our own reports start. Any other is told from a record by reading all of it ahead.
constexpr std::string_view kReportStart = R"({"report_version":"1.0","generated_at":)";

class JsonReader {
 public:
  JsonReader(std::string_view text, const std::string& name, Collector& into)
      : text_(text), in_(text), origin_{name, 1}, into_(into) {}

  void read_all() {
    const RecordFormat format = record_format_of(origin_.file).value_or(RecordFormat::kJson);
    while (!in_.at_end()) {
      const Origin start = here();
      try {
        if (in_.peek() == '[') {
          in_.each_element([&] { read_object(); });
        } else {
          read_object();
        }
      } catch (const NotResults&) {
        throw;
      } catch (const InvalidArgument& error) {
        // A line that is cut short may show only on the next one.
        const Origin& origin = format == RecordFormat::kJsonl ? start : here();
        throw InvalidArgument(origin.describe() + ": " + error.what());
      }
    }
  }

 private:
  const Origin& here() {
    in_.peek();
    const std::string_view passed = text_.substr(counted_, in_.offset() - counted_);
    for (size_t at = 0; (at = passed.find('\n', at)) != std::string::npos; ++at) ++origin_.line;
    counted_ = in_.offset();
    return origin_;
  }

  enum class Kind : uint8_t { kRecord, kReport, kOther };

  Kind kind_of_next_object() {
    if (in_.peek() == '{') {
      try {
        if (text_.substr(in_.offset()).starts_with(kReportStart)) return Kind::kReport;
        if (in_.find("schema")) return Kind::kRecord;
        if (in_.find("metrics")) return Kind::kReport;
        if (in_.find("status")) return Kind::kRecord;
      } catch (const InvalidArgument&) {
        in_.skip();  // Meets the same fault, this time with the cursor on it.
        throw;
      }
    }
    in_.skip();
    return Kind::kOther;
  }

  void read_object() {
    const Origin origin = here();
    const Kind kind = kind_of_next_object();
    if (kind == Kind::kOther) {
      if (seen_results_) throw InvalidArgument("this value is not a record");
      throw NotResults(origin_.file + " holds neither records nor a profiler's report");
    }
    seen_results_ = true;
    if (kind == Kind::kReport) return read_report();
    Record record;
    decode(in_, record);
    into_.add(std::move(record), origin);
  }

  void read_report() {
    in_.each_member([&](const std::string& key) {
      if (key != "metrics") return in_.skip();
      in_.each_element([&] { read_metric(); });
    });
  }

  void read_metric() {
    const Origin origin = here();
    check_schema(in_);
    ProfilerRow row;
    decode_object(in_, row.record.unknown, [&](const auto& visit) { for_each_field(row, visit); });
    row.record.environment.date = normalize_date(row.record.environment.date);
    into_.add(to_record(std::move(row)), origin);
  }

  std::string_view text_;
  JsonCursor in_;
  size_t counted_ = 0;  ///< The offset that `origin_` stands for.
  Origin origin_;
  Collector& into_;
  bool seen_results_ = false;
};

void write_metric(std::string& out, const Record& record) {
  ProfilerRow row = to_profiler_row(record);
  const ObjectWriter metric(out);
  metric("schema", kSchema);  // First, so that a reader need not look ahead for it.
  for_each_field(row, [&](std::string_view name, const auto& member) {
    if (name == "notes") return metric(name, std::string_view(record.limitation));  // Never null.
    if (name != "schema") metric(name, member);
  });
  metric.close();
}

}  // namespace

std::string format_json_report(std::span<const Record> records) {
  Environment first = records.empty() ? Environment{} : records.front().environment;
  std::string out = std::string(kReportStart) + encoded(utc_now()) +
                    ",\n\"gpu_target\":" + encoded(GpuTarget{first}) + ",\n\"metrics\":[";
  for (const Record& record : records) {
    out += &record == records.data() ? "\n" : ",\n";
    write_metric(out, record);
  }
  out += "\n]}\n";
  return out;
}

bool drop_half_written_line(std::string_view& text) {
  // After a power cut, the part of a file that never reached the disk reads as zeros.
  constexpr std::string_view kBlank(" \t\r\n\0", 5);
  text = text.substr(0, text.find_last_not_of(kBlank) + 1);
  const size_t start = text.rfind('\n') + 1;
  JsonCursor last(text.substr(start));
  if (last.peek() != '{') return false;
  try {
    last.skip();
    return false;
  } catch (const InvalidArgument&) {
    if (last.at_end()) text = text.substr(0, start);
    return last.at_end();
  }
}

void read_json(std::string_view text, const std::string& name, Collector& into) {
  if (record_format_of(name) != RecordFormat::kJson && drop_half_written_line(text)) {
    into.warn({name, std::ranges::count(text, '\n') + 1}, "skipped a half-written last line");
  }
  JsonReader(text, name, into).read_all();
}

}  // namespace rollmark
