// Programs with known answers, as scenarios of one executable:  scenarios NAME [NUMBER...]
#pragma once

#include <opstat/adapter.h>

#include <atomic>
#include <barrier>
#include <functional>
#include <string>
#include <thread>
#include <vector>

struct Scenario {
  Scenario(const char* name, void (*run)()) noexcept;
};

// The scenario's numbers, from 0.
long argument(size_t index, long otherwise);

// Fresh pages. Each causes exactly one fault when it is touched.
class Pages {
 public:
  explicit Pages(size_t count);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  void touch(size_t count);

 private:
  size_t bytes_;
  char* start_;
  char* next_;
};

// Threads with no markers of their own, which sleep between jobs.
class Pool {
 public:
  explicit Pool(size_t size);
  ~Pool();

  // Runs the job on every thread, with its number, and waits for them all.
  void run(const std::function<void(size_t)>& job);

 private:
  std::barrier<> barrier_;
  const std::function<void(size_t)>* job_ = nullptr;
  std::vector<std::thread> threads_;
};

// Faults in the stack below the caller, so that no op has to.
void warm_stack();
void spin_for_cpu_ns(long ns);
void call(opstat_op op, long times = 1);

// Prints a line, for the test to read.
void say(const std::string& line);
// The same, and then waits for the test to send one.
void pause_at(const std::string& line);
