#include "bench/python_workload.h"

#include <map>

#include "bench/protocol.h"
#include "bench/sizes.h"
#include "bench/sweep/python.h"
#include "bench/worker/problem.h"

namespace rollmark::bench {
namespace {

Setting setting_from(const Json& declared) {
  // Always recorded, since the file's default may change.
  Setting setting{.name = declared["name"].text(), .help = "Of --workload-file"};
  setting.always_recorded = true;
  for (const Json& word : declared["words"].items()) setting.words.push_back(word.text());
  if (!setting.words.empty()) {
    setting.default_value = setting.words.front();
    return setting;
  }
  setting.default_value = declared["default"].number();
  setting.numbers =
      declared["whole"].boolean() ? Range{-1e15, 1e15, Range::Kind::kWhole} : Range{-1e300, 1e300};
  return setting;
}

class PythonWorkload : public Workload {
 public:
  PythonWorkload(Declaration declared, bool trains) : declared_(std::move(declared)) {
    if (!trains) return;
    declared_.name += "-train";
    if (!declared_.title.empty()) declared_.title += " Training";
    declared_.description = "Forward and backward.";
  }

  Heading heading() const override { return {declared_.title, declared_.description}; }
  Ladder ladder() const override { return declared_.decode ? Ladder::kDecode : Ladder::kTokens; }
  std::vector<std::string> providers() const override { return {"native", "compiled"}; }
  std::vector<Setting> settings() const override { return declared_.settings; }
  std::optional<std::string> python_file() const override { return declared_.file; }
  std::string note() const override { return note_; }

  std::optional<std::string> absent_from(const ModelProfile& model) const override {
    const Json& answer = sizes_in(model);
    return answer.has("absence") ? std::optional(answer["absence"].text()) : std::nullopt;
  }

  Shape shape(const Point& at) const override {
    Shape shape = extent(at.batch, at.seq_len);
    for (const Json& size : sizes_in(at.profile())["sizes"].members()) {
      shape.emplace(size.key(), size.integer());
    }
    models_[shape] = at.profile();
    return shape;
  }

  int64_t peak_bytes(const Case& of) const override {
    const Json& answer = ask("memory", of, models_.at(of.shape));
    if (!answer["traced"].boolean()) {
      note_ = declared_.name +
              " needs the values of its tensors, so its predicted memory is only "
              "that of a few tokens.";
    }
    return saturated(answer[of.provider == "native" ? "native" : "least"].number());
  }

  std::unique_ptr<Problem> problem(const Case& /*of*/) const override {
    throw std::logic_error("the Python worker makes the problems of " + declared_.name);
  }

 private:
  Shape extent(int64_t batch, int64_t seq_len) const {
    if (declared_.decode) return {{"batch", batch}};
    return {{"batch", batch}, {"seq_len", seq_len}};
  }

  const Json& sizes_in(const ModelProfile& model) const {
    return ask("sizes", {.shape = extent(1, 512), .dtype = "bfloat16"}, model);
  }

  const Json& ask(std::string_view topic, Case of, const ModelProfile& model) const {
    of.workload = declared_.name;
    of.provider = "native";  // One answer serves them all.
    const Job job{.what = of, .workload_file = declared_.file, .model = to_json(model)};
    return sweep::ask_python(topic, to_json(job));
  }

  Declaration declared_;
  /// A case keeps only its shape, and Python needs a model that gave it.
  mutable std::map<Shape, ModelProfile> models_;
  mutable std::string note_;
};

}  // namespace

std::vector<Declaration> declarations_in(const std::string& file) {
  std::vector<Declaration> all;
  for (const Json& each : sweep::ask_python("declarations", file).items()) {
    all.push_back({.name = each["name"].text(),
                   .decode = each["decode"].boolean(),
                   .train = each["train"].boolean(),
                   .file = file});
    for (const Json& setting : each["settings"].items()) {
      all.back().settings.push_back(setting_from(setting));
    }
  }
  return all;
}

std::unique_ptr<Workload> python_workload(Declaration declared, bool trains) {
  return std::make_unique<PythonWorkload>(std::move(declared), trains);
}

}  // namespace rollmark::bench
