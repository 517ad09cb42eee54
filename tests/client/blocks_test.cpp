// Folding layers into blocks, and fitting their names into a column.
#include "client/model/blocks.h"

#include <fmt/format.h>

#include <random>
#include <set>

#include "client/render/table/short_names.h"
#include "os/text.h"
#include "tests/catch.h"
#include "tests/client/made_up.h"

namespace opstat::client {
namespace {

using Texts = std::vector<std::string>;

Texts blocks_of(const Texts& names) {
  std::vector<LayerName> layers;
  for (const std::string& name : names) layers.push_back({name, "type"});
  return block_names(layers);
}

std::string random_path(std::mt19937& random) {
  const Texts words{"model", "decoder", "layers", "encoder_attn", "self_attn",
                    "0",     "17",      "注意力", "k_proj",       "libtorch_cpu.so"};
  std::string path = words[random() % words.size()];
  for (size_t more = random() % 7; more > 0; --more)
    path.append(1, "./_"[random() % 3]).append(words[random() % words.size()]);
  return path;
}

}  // namespace

TEST_CASE("Only a block's number becomes a star") {
  CHECK(blocks_of({"ffn_up-0", "ffn_up-29", "result_output"}) ==
        Texts{"ffn_up-*", "ffn_up-*", "result_output"});
  CHECK(blocks_of({"h.0.fc1", "h.0.fc2", "h.1.fc1", "h.1.fc2"}) ==
        Texts{"h.*.fc1", "h.*.fc2", "h.*.fc1", "h.*.fc2"});
  CHECK(blocks_of({"block.0.layer.1.q", "block.1.layer.1.q"})[0] == "block.*.layer.1.q");
  CHECK(blocks_of({"/layer.0/MatMul_1", "/layer.5/MatMul_1"})[0] == "/layer.*/MatMul_1");
  CHECK(blocks_of({"layers.3.alone"}) == Texts{"layers.3.alone"});
}

TEST_CASE("Layers of different types, or an exporter's of different shapes, are no twins") {
  using Layers = std::vector<LayerName>;
  CHECK(block_names(Layers{{"features.0", "conv2d"}, {"features.1", "relu"}}) ==
        Texts{"features.0", "features.1"});
  CHECK(block_names(Layers{{"Conv_0", "", "[8]"}, {"Conv_3", "", "[8]"}, {"Conv_6", "", "[9]"}}) ==
        Texts{"Conv_*", "Conv_*", "Conv_6"});
  CHECK(block_names(Layers{{"Mul_0", "", "[8]"},
                           {"Mul_1", "", "[9]"},
                           {"Mul_2", "", "[8]"},
                           {"Mul_3", "", "[9]"}}) ==
        Texts{"Mul_*", "Mul_* #2", "Mul_*", "Mul_* #2"});
}

TEST_CASE("Folded rows hold every count once, however few they are") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    std::set<std::string> names;
    while (names.size() < 80) names.insert(random_path(random));
    MadeUp made;
    uint64_t all = 0;
    for (const std::string& name : names) {
      const uint64_t faults = random() % 1000;
      made.add(name, {{"page-faults", exact_sum(faults)}});
      all += faults;
    }
    made.add_other_breakdowns();
    const Query query{.by = kByBlock, .limit = 4 + random() % 30, .folds_modules = seed % 2 == 0};
    const View view(made.process(), v1::STAGE_ALL, query);
    ReportRow sum = view.hidden;
    for (const ReportRow& row : view.rows) sum.add(row);
    CHECK(view.rows.size() <= query.limit);
    CHECK(sum.counts[0].value_or(Sum{}).self == all);
    CHECK(sum.calls == made.process().calls());
  }
}

TEST_CASE("Names that differ still do in any column") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    const std::string shared = random_path(random);
    Texts names;
    while (names.size() < 30)
      names.push_back((seed % 2 ? shared : "") + random_path(random) + (seed % 3 ? shared : ""));
    const size_t width = 9 + random() % 40;
    const Texts cells = shortened_apart(names, width);
    REQUIRE(std::set(cells.begin(), cells.end()).size() ==
            std::set(names.begin(), names.end()).size());
    for (size_t index = 0; index < names.size(); ++index) {
      REQUIRE(os::display_width(cells[index]) <= width);
      if (os::display_width(names[index]) <= width) REQUIRE(cells[index] == names[index]);
    }
  }
}

}  // namespace opstat::client
