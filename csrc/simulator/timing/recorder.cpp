#include "csrc/simulator/timing/recorder.h"
