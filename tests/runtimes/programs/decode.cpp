// decode MODEL PROMPT_TOKENS NEW_TOKENS THREADS [graph|profile|fork|twice|errors|bypass]: greedy
// decoding by llama.cpp.
//
// It prints a digest of the logits, the time of each step, this thread's task-clock in the steps
// after the first, and with `graph` or `profile` the nodes that the scheduler's callback saw.
// `profile` has each node run alone, as timing it by that callback takes. `fork` decodes in a
// child, and `twice` with two models. `errors` has a batch refused before each step, and
// `bypass` enters llama.cpp past opstat's hook, as a later version may.
#include <dlfcn.h>
#include <llama.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "../../programs/task_clock.h"

namespace {

std::string mode;
std::map<std::string, int> nodes;

bool on_node(ggml_tensor* node, bool asking, void* /*data*/) {
  if (asking && mode == "graph") ++nodes[std::string(node->name) + "|" + ggml_op_desc(node)];
  return mode == "profile";
}

int run_batch(llama_context* context, const llama_batch& batch) {
  llama_token unknown = -5;
  if (mode == "errors" && llama_decode(context, llama_batch_get_one(&unknown, 1)) == 0) return 1;
  if (mode != "bypass") return llama_decode(context, batch);
  void* inner = dlsym(RTLD_DEFAULT, "_ZN13llama_context6decodeERK11llama_batch");
  return reinterpret_cast<int (*)(llama_context*, const llama_batch&)>(inner)(context, batch);
}

void decode(llama_model* model, int prompt, int steps, int threads) {
  llama_context_params parameters = llama_context_default_params();
  parameters.n_ctx = 512;
  parameters.n_threads = parameters.n_threads_batch = threads;
  if (mode == "graph" || mode == "profile") parameters.cb_eval = on_node;
  llama_context* context = llama_init_from_model(model, parameters);
  const auto words = static_cast<size_t>(llama_vocab_n_tokens(llama_model_get_vocab(model)));

  std::vector<llama_token> tokens(static_cast<size_t>(prompt));
  std::iota(tokens.begin(), tokens.end(), 500);
  size_t digest = 0;
  const int counter = open_task_clock();
  long steady_cpu_ns = 0;
  std::cout << R"({"ns": [)";
  for (int step = 0; step <= steps; ++step) {
    const auto start = std::chrono::steady_clock::now();
    const long cpu_ns = read_task_clock(counter);
    if (run_batch(context, llama_batch_get_one(tokens.data(), static_cast<int>(tokens.size()))) !=
        0)
      _exit(1);
    if (step > 0) steady_cpu_ns += read_task_clock(counter) - cpu_ns;
    const float* logits = llama_get_logits_ith(context, -1);
    std::cout << (step ? "," : "") << (std::chrono::steady_clock::now() - start).count();
    digest = digest * 31 + std::hash<std::string_view>()(
                               {reinterpret_cast<const char*>(logits), words * sizeof *logits});
    tokens = {static_cast<llama_token>(std::max_element(logits, logits + words) - logits)};
  }
  std::cout << R"(], "steady_cpu_ns": )" << steady_cpu_ns << R"(, "output": )" << digest
            << R"(, "ops": {"": 0)";
  for (const auto& [name, calls] : nodes) std::cout << ", \"" << name << "\": " << calls;
  std::cout << "}}" << std::endl;
  close(counter);
  llama_free(context);
}

}  // namespace

int main(int argc, char** argv) {
  mode = argc > 5 ? argv[5] : "";
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  for (int each = 0; each < (mode == "twice" ? 2 : 1); ++each) {
    llama_model* model = llama_model_load_from_file(argv[1], llama_model_default_params());
    if (int status = 0; mode == "fork" && fork() != 0) return wait(&status) < 0 || status != 0;
    decode(model, std::stoi(argv[2]), std::stoi(argv[3]), std::stoi(argv[4]));
  }
  return 0;
}
