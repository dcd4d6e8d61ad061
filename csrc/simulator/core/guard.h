// Keeps the process alive when a kernel crashes, and responsive when it never ends.
#pragma once

#include <string>

#include "csrc/simulator/include/ascend_sim/calls.h"

namespace ascend_kernels::sim {

inline constexpr char kStackOverflow[] =
    "it overflows its stack, by recursion or with a large local array";

// Runs the cores on a stack of their own. If one crashes, or the interrupt check throws, that stack
// is dropped without being unwound and this throws. So the frames on it must own nothing.
void RunGuarded(Closure cores);

// From kernel code, often. Gives the interrupt check its turn when that is due.
void PollGuard();

// Fails where no exception can be thrown.
[[noreturn]] void Abandon(std::string problem);

}  // namespace ascend_kernels::sim
