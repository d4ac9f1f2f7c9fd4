// A new thread inherits its creator's affinity, so a pinned caller would pin its workers too.
#pragma once

#include <cstddef>
#include <vector>

namespace fastklr {

/// Sets the cores on which the workers of all later calls run. With none, they inherit.
void set_worker_cores(const std::vector<std::size_t>& cores);

/// Moves the calling thread to those cores. This does nothing except on Linux.
void move_to_worker_cores();

}  // namespace fastklr
