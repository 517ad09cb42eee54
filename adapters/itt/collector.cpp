// A collector for Intel's ITT API: each task is a call, and each frame an inference.
//
// Every library that is built with ITT has its own table of the API's functions. It loads the
// library that INTEL_LIBITTNOTIFY64 names, which fills in those that it wants.
#include <opstat/adapter.h>
#include <pthread.h>

#include <cstdarg>

#include "adapters/common/budget.h"
#include "adapters/common/choice.h"
#include "adapters/common/hook_cost.h"
#include "adapters/itt/onednn.h"
#include "adapters/itt/openvino.h"

namespace opstat::adapters {
namespace {

// A library makes these two itself until it has loaded the collector.
struct Domain {
  int enabled;
  const char* name;
  void* unused[4];
};
struct String {
  const char* text;
  void* unused[4];
};

struct Id {
  uint64_t words[3];
};

// __itt_api_info, and the start of __itt_global.
struct Function {
  const char* name;
  void** slot;
  void* before_loading;
  void* without_collector;
  int group;
};
struct Library {
  uint64_t magic;
  long versions_and_states[6];
  pthread_mutex_t mutex;
  void* unused[3];
  Function* functions;
};

// Never freed, since a program may keep them. Asking for one twice gives the same.
struct Name {
  Domain domain;
  String string;
  Name* next;
};

Name* intern(const char* text) {
  static std::array<std::atomic<Name*>, 4096> buckets;
  std::atomic<Name*>& bucket = buckets[Hash().text(text).value() % buckets.size()];
  for (Name* name = bucket; name; name = name->next) {
    if (std::strcmp(name->string.text, text) == 0) return name;
  }
  const size_t bytes = std::strlen(text) + 1;
  auto* name = static_cast<Name*>(std::malloc(sizeof(Name) + bytes));
  if (!name) return nullptr;
  const char* copy = static_cast<char*>(std::memcpy(name + 1, text, bytes));
  *name = {{1, copy, {}}, {copy, {}}, bucket};
  while (!bucket.compare_exchange_weak(name->next, name)) {
  }
  return name;
}

Domain* create_domain(const char* text) {
  Name* name = text ? intern(text) : nullptr;
  return name ? &name->domain : nullptr;
}

String* create_string(const char* text) {
  Name* name = text ? intern(text) : nullptr;
  return name ? &name->string : nullptr;
}

// A task's end does not say which it is.
struct Task {
  opstat_op op = 0;  // 0 if it is no call
  bool is_inference = false;
  bool is_loop = false;
};

struct Thread {
  Task* top() { return depth > 0 && depth <= tasks.size() ? &tasks[depth - 1] : nullptr; }

  std::array<Task, 64> tasks{};
  size_t depth = 0;
};
thread_local Thread thread;
Memo memo;
bool inside_other_ops = false;

bool is_onednn(const Domain* domain) {
  return std::string_view(domain->name).starts_with("dnnl::");
}

opstat_op define(const Domain* domain, const char* name) {
  if (!is_onednn(domain)) {
    const opstat_op op = opstat_define(name, "");
    opstat_detail(op, "ITT domain", domain->name);
    return op;
  }
  const bool creates = std::string_view(domain->name).ends_with("create");
  const opstat_op op =
      opstat_define(Text<>(creates ? "create " : "", name).c_str(), creates ? "create" : name);
  opstat_set_role(op, OPSTAT_KERNEL);
  opstat_runtime("oneDNN", "");
  return op;
}

opstat_op op_of(const Domain* domain, const char* name) {
  return memo.find(Hash().text(domain->name).text(name), [&] { return define(domain, name); });
}

Task start(const Domain* domain, const char* name) {
  const std::string_view kind = domain->name;
  if (kind == openvino::kInferenceDomain) return openvino::begin_inference(name), Task{0, true};
  if (kind == openvino::kTypeDomain) return openvino::set_type(name), Task{};
  if (kind == openvino::kNodeDomain) return {openvino::op_of_node(name)};
  // TBB's tasks are pieces of loops, and a worker's lasts until its next. They are no calls.
  if (kind == "tbb" || kind.starts_with("tbb.")) return {0, false, true};
  if (!is_onednn(domain)) return {op_of(domain, name)};
  // An op that calls oneDNN says what it does already, and should keep its counts as its own.
  const bool in_loop =
      std::any_of(thread.tasks.data(), thread.top(), [](const Task& task) { return task.is_loop; });
  if (in_loop || (!inside_other_ops && opstat_in_call())) return {};
  return {op_of(domain, name)};
}

void begin_task(const Domain* domain, Id /*id*/, Id /*parent*/, const String* name) {
  ++thread.depth;
  Task* task = thread.top();
  if (!task) return;
  *task = {};
  if (!domain || !name || !marks_ops) return;
  hook_cost.start();
  *task = start(domain, name->text);
  opstat_begin(task->op);
  hook_cost.stop();
}

void end_task(const Domain* /*domain*/) {
  const Task* task = thread.top();
  if (task && task->is_inference) end_inference();
  if (task && task->op) {
    const TimedHook timed;
    opstat_end_as(task->op);
  }
  thread.depth -= thread.depth > 0;
}

void begin_unnamed_task(const Domain* domain, Id id, Id parent, const void* /*function*/) {
  begin_task(domain, id, parent, nullptr);
}

void describe_task(const Domain* domain, const String* format, ...) {
  Task* task = thread.top();
  if (!task || !task->op || !is_onednn(domain) || !format || std::strcmp(format->text, "%s") != 0)
    return;
  va_list more;
  va_start(more, format);
  const char* line = va_arg(more, const char*);
  va_end(more);
  if (line)
    task->op = memo.find(Hash().number(task->op).text(line),
                         [&] { return shaped_primitive(task->op, line); });
}

void begin_frame(const Domain* /*domain*/, const Id* /*id*/) {
  begin_inference({0, marks_ops}, false);
}
void end_frame(const Domain* /*domain*/, const Id* /*id*/) { end_inference(); }

void* function_for(std::string_view name) {
  const auto address = [](auto function) { return reinterpret_cast<void*>(function); };
  if (name == "__itt_domain_create") return address(create_domain);
  if (name == "__itt_string_handle_create") return address(create_string);
  if (name == "__itt_task_begin") return address(begin_task);
  if (name == "__itt_task_begin_fn") return address(begin_unnamed_task);
  if (name == "__itt_task_end") return address(end_task);
  if (name == "__itt_formatted_metadata_add") return address(describe_task);
  if (name == "__itt_frame_begin_v3") return address(begin_frame);
  if (name == "__itt_frame_end_v3") return address(end_frame);
  return nullptr;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): ITT's name
OPSTAT_EXPORT void __itt_api_init(Library* library, int groups) {
  inside_other_ops = is_named("itt");
  for (const Function* function = library->functions; function->name; ++function) {
    void* own =
        is_wanted("itt") && (function->group & groups) ? function_for(function->name) : nullptr;
    *function->slot = own ? own : function->without_collector;
  }
}

}  // namespace opstat::adapters
