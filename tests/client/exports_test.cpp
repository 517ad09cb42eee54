// Other tools' formats, of made-up calls, read as those tools read them.
#include "client/render/exports/exports.h"

#include <nlohmann/json.hpp>

#include "tests/catch.h"

namespace opstat::client {
namespace {

size_t add_traced_call(Trace& trace, const std::string& name, uint64_t begin_ns, uint64_t wall_ns,
                       size_t parent = TracedCall::kNone) {
  TracedCall& call = trace.calls.emplace_back();
  call.site.op = trace.names.intern_op(name, "type");
  call.parent = parent;
  call.begin_ns = begin_ns;
  call.self_ns = call.wall_ns = wall_ns;
  trace.inferences.resize(1);
  trace.inferences[0].calls.push_back(trace.calls.size() - 1);
  return trace.calls.size() - 1;
}

}  // namespace

TEST_CASE("Abutting calls nest in Tracy as they did in the program") {
  Trace trace;
  for (uint64_t now = 0, length = 1000; length < 3000; ++length) {
    const size_t outer = add_traced_call(trace, "outer", now, 2 * length + 7);
    add_traced_call(trace, "inner", now, length, outer);
    add_traced_call(trace, "inner", now + length, length + 7, outer);
    now += 2 * length + 7;
  }
  const nlohmann::json file = nlohmann::json::parse(chrome_of({&trace}).bytes);
  // Tracy truncates `ts` and `dur` each by itself, and other readers round them.
  for (const double rounding : {0.0, 0.5}) {
    const auto ns_of = [&](double us) { return static_cast<uint64_t>(us * 1000 + rounding); };
    std::vector<uint64_t> open_ends;
    size_t index = 0;
    size_t wrong = 0;
    for (const nlohmann::json& event : file["traceEvents"]) {
      if (event["ph"] != "X") continue;
      const uint64_t begin = ns_of(event["ts"]);
      const uint64_t end = begin + ns_of(event["dur"]);
      while (!open_ends.empty() && open_ends.back() <= begin) open_ends.pop_back();
      wrong += open_ends.size() != (event["name"] == "inner" ? 1U : 0U);
      wrong += !open_ends.empty() && end > open_ends.back();
      wrong += trace.calls[index++].wall_ns - (end - begin) > 4;
      open_ends.push_back(end);
    }
    CHECK(index == trace.calls.size());
    CHECK(wrong == 0);
  }
}

TEST_CASE("tflite-csv quotes no name, and has tabs for its commas") {
  Trace trace;
  add_traced_call(trace, "[model/conv/Relu;model/conv/BiasAdd, model/pad]:3", 0, 1000);
  const std::string text = tflite_of(trace, 4096, true).bytes;
  CHECK(text.find(", 1, [model/conv/Relu;model/conv/BiasAdd\t model/pad]:3\n") !=
        std::string::npos);
}

}  // namespace opstat::client
