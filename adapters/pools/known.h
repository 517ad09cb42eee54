// Which of a library's threads the pools' adapters mark. If that is all of them, a runtime's
// adapter can say so with opstat_set_marked_pool.
#pragma once

#include "adapters/loader/module.h"

namespace opstat::adapters {

// Defined with the adapters for OpenMP and TBB.
bool starts_openmp_regions(const Module& module);
bool marks_tbb_workers();

// Whether it is linked to a BLAS that has a thread pool of its own.
inline bool has_unmarked_blas(const Module& module) {
  constexpr int kOnPthreads = 1;
  int (*openblas_threading)() = nullptr;
  return module.find("openblas_get_parallel", openblas_threading)
             ? openblas_threading() == kOnPthreads
             : module.symbol("bli_thread_get_num_threads") != nullptr;
}

}  // namespace opstat::adapters
