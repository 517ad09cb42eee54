// Markers that are used wrongly, each followed by 100 good calls of 1 fault; and awkward names.
#include <csignal>

#include "scenario.h"

namespace {

void good_calls() {
  Pages pages(100);
  for (int i = 0; i < 100; ++i) {
    OPSTAT_SCOPE("good");
    pages.touch(1);
  }
}

const Scenario kStrayEnd("stray-end", [] {
  opstat_end(opstat_define("stray", ""));
  good_calls();
});

const Scenario kTooDeep("too-deep", [] {
  const opstat_op deep = opstat_define("deep", "");
  for (int i = 0; i < 1000; ++i) opstat_begin(deep);
  for (int i = 0; i < 1000; ++i) opstat_end(deep);
  good_calls();
});

const Scenario kNeverEnded("never-ended", [] {
  for (int i = 0; i < 1000; ++i) opstat_begin(opstat_define("leaked", ""));
  good_calls();
});

const Scenario kCrossed("crossed", [] {
  const opstat_op a = opstat_define("a", "");
  const opstat_op b = opstat_define("b", "");
  Pages pages(60);
  opstat_begin(a);
  pages.touch(10);
  opstat_begin(b);
  pages.touch(20);
  opstat_end(a);
  pages.touch(30);
  opstat_end(b);
  good_calls();
});

const Scenario kOtherThread("other-thread", [] {
  const opstat_op moved = opstat_define("moved", "");
  Pool pool(1);
  for (int i = 0; i < 300; ++i) {
    opstat_begin(moved);
    pool.run([&](size_t) { opstat_end(moved); });
  }
  good_calls();
});

const Scenario kKilled("killed", [] {
  good_calls();
  opstat_begin(opstat_define("last", ""));
  static_cast<void>(raise(SIGKILL));
});

const Scenario kNullAndZero("null-and-zero", [] {
  call(0);
  opstat_detail(0, "key", "value");
  opstat_work(0, 1, 1);
  opstat_help_begin(opstat_current());
  opstat_help_end(0);
  opstat_phase(nullptr);
  call(opstat_define(nullptr, nullptr));
  call(12345);
  good_calls();
});

const Scenario kNames("names", [] {
  for (const std::string& name : std::vector<std::string>{
           "a,b", "say \"hi\"", "two\nlines", "=1+1", "</script>", "\x1b[2Jclear", "bad\xff\xc3",
           "\u5377\u79ef\u5c42", std::string(1024, 'n'), std::string(5000, 'x')}) {
    const opstat_op op = opstat_define(name.c_str(), name.c_str());
    opstat_detail(op, "Input 0", name.c_str());
    opstat_phase(name.c_str());
    call(op);
  }
  pthread_setname_np(pthread_self(), "\xfe\x1b[31m,)");
});

// many-ops OPS [1 to pause before the last]
const Scenario kManyOps("many-ops", [] {
  for (long i = 0; i < argument(0, 0); ++i) {
    call(opstat_define((std::string(300, 'n') + std::to_string(i)).c_str(), "type"));
    if (argument(1, 0) && i + 2 == argument(0, 0)) pause_at("all but one");
  }
});

}  // namespace
