// Spreads a loop over threads.
#pragma once

#include <cstdint>
#include <functional>

namespace ascend_kernels::cpu {

// Calls body(begin, end) on ranges that cover [0, count) once, from at most `threads` threads.
// `elements` is the size of the whole job: a small one stays on the calling thread. `body` must
// not throw.
void ParallelFor(int64_t count, int64_t elements, int threads,
                 const std::function<void(int64_t, int64_t)>& body);

}  // namespace ascend_kernels::cpu
