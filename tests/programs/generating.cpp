// A language model in miniature, whose phases, blocks and requests have known page faults.
#include <unistd.h>

#include <chrono>

#include "scenario.h"

namespace {

constexpr size_t kBlocks = 20;

// For each token, each block's attn has 1 fault and its mlp.fc1 has 2.
class Model {
 public:
  Model() {
    for (size_t block = 0; block < kBlocks; ++block) {
      const std::string name = "model.layers." + std::to_string(block);
      attn_.push_back(opstat_define((name + ".attn").c_str(), "Attention"));
      fc1_.push_back(opstat_define((name + ".mlp.fc1").c_str(), "Linear"));
      fc2_.push_back(opstat_define((name + ".mlp.fc2").c_str(), "Linear"));
    }
    warm_stack();
  }

  // After each inference, "sample" has 7 faults, and 5 are in no op.
  void infer(const char* phase, uint32_t tokens, int stall_ms = 0) {
    Pages pages(3 * kBlocks * tokens + 12);
    opstat_phase(phase);
    opstat_iteration_begin();
    opstat_inference_tokens(999);  // an adapter's, which give way
    opstat_tokens(tokens);
    for (size_t block = 0; block < kBlocks; ++block) {
      opstat_begin(attn_[block]);
      pages.touch(tokens);
      if (block == 7 && stall_ms) std::this_thread::sleep_for(std::chrono::milliseconds(stall_ms));
      opstat_end(attn_[block]);
      opstat_begin(fc1_[block]);
      pages.touch(2 * size_t{tokens});
      opstat_end(fc1_[block]);
      call(fc2_[block]);
    }
    opstat_iteration_end();
    opstat_phase("");
    pages.touch(5);
    OPSTAT_SCOPE("sample");
    pages.touch(7);
  }

  void serve(long number, int stall_ms = 0) {
    opstat_request(("req-" + std::to_string(number)).c_str());
    infer("prefill", 10, stall_ms);
    for (int token = 0; token < 4; ++token) infer("decode", 1);
  }

 private:
  std::vector<opstat_op> attn_;
  std::vector<opstat_op> fc1_;
  std::vector<opstat_op> fc2_;
};

// generating REQUESTS STALL_MS: each has a prefill of 10 tokens and 4 steps. The prefill of req-3
// sleeps in block 7.
const Scenario kGenerating("generating", [] {
  Model model;
  for (long number = 0; number < argument(0, 6); ++number)
    model.serve(number, number == 3 ? static_cast<int>(argument(1, 0)) : 0);
  pause_at("done");
});

// One request for each line of its input.
const Scenario kChatting("chatting", [] {
  Model model;
  char byte = 0;
  for (long number = 0; read(STDIN_FILENO, &byte, 1) == 1; ++number) {
    model.serve(number);
    say("served");
  }
});

// phases-inside SPANS: each inference has two phases, in one call or in a call each.
const Scenario kPhasesInside("phases-inside", [] {
  const opstat_op op = opstat_define("generate", "");
  for (int inference = 0; inference < 4; ++inference) {
    opstat_iteration_begin();
    opstat_phase("prefill");
    opstat_begin(op);
    Pages(300).touch(300);
    if (!argument(0, 0)) opstat_end(op);
    opstat_phase("decode");
    if (!argument(0, 0)) opstat_begin(op);
    Pages(100).touch(100);
    opstat_end(op);
    opstat_iteration_end();
  }
});

// odd-block FACTOR: block 5 of 8 works so many times as long as the others.
const Scenario kOddBlock("odd-block", [] {
  for (int inference = 0; inference < 12; ++inference) {
    opstat_iteration_begin();
    for (int block = 0; block < 8; ++block) {
      const opstat_scope scope(opstat_define(("ffn_up-" + std::to_string(block)).c_str(), "Mul"));
      spin_for_cpu_ns(300'000 * (block == 5 ? argument(0, 3) : 1));
    }
    opstat_iteration_end();
  }
});

// request-ids COUNT: so many inferences for each line of its input, each with an id of its own.
const Scenario kRequestIds("request-ids", [] {
  const opstat_op op = opstat_define("infer", "");
  char byte = 0;
  for (long number = 0; read(STDIN_FILENO, &byte, 1) == 1;) {
    for (const long end = number + argument(0, 1); number < end; ++number) {
      opstat_request(("3f2a9c1e-7b64-4d08-a5c3-" + std::to_string(number)).c_str());
      opstat_iteration_begin();
      call(op);
      opstat_iteration_end();
      if (number % 500 == 0) usleep(1000);  // so that the ring loses none
    }
    say("served");
  }
});

}  // namespace
