// What Callgrind is told.
#include <filesystem>
#include <fstream>

#include "collectors/callgrind/options.h"
#include "os/temp_folder.h"
#include "tests/catch.h"

namespace opstat::collectors {

TEST_CASE("The caches that Linux lists become ones that Callgrind can model") {
  const auto cpu = os::TempFolder::make();
  REQUIRE(cpu);
  int index = 0;
  const auto add = [&](std::initializer_list<const char*> values) {
    const std::string folder = fmt::format("{}/cache/index{}/", cpu->path(), index++);
    std::filesystem::create_directories(folder);
    const auto* value = values.begin();
    for (const char* name : {"level", "type", "size", "ways_of_associativity"})
      std::ofstream(folder + name) << *value++ << '\n';
  };
  CHECK(caches_in(cpu->path()) == "ll=8M");
  add({"1", "Data", "64K", "4"});
  add({"1", "Instruction", "48K", "3"});
  add({"2", "Unified", "1024K", "8"});
  add({"3", "Unified", "36864K", "12"});
  CHECK(cache_options(caches_in(cpu->path())).value() ==
        std::vector<std::string>{"--D1=65536,4,64", "--I1=49152,3,64", "--LL=37748736,18,64"});
}

}  // namespace opstat::collectors
