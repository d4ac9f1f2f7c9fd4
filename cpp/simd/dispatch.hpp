#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime/basics.hpp"
#include "simd/byte_routines.hpp"

namespace fastklr::simd {

/// The registers in which x86's CPUID lists its features.
struct CpuFeatures {
  std::uint32_t basic = 0;       ///< leaf 1, ECX
  std::uint32_t structured = 0;  ///< leaf 7, EBX
  std::uint32_t extended = 0;    ///< leaf 0x80000001, ECX
};

/// The instruction sets of this build that a CPU with these features has, best last.
std::vector<const Level*> levels_for(const CpuFeatures& cpu);

/// The instruction sets that this build has and this machine runs, best last.
std::vector<const Level*> supported_levels();

/// The best supported level, or the one that FASTKLR_SIMD names.
const Level& active_level();

/// Null unless the active level is AVX-512 and the CPU has VNNI.
const ByteRoutines* byte_routines();

template <class T>
const Routines<T>& routines() {
  if constexpr (std::is_same_v<T, float>) {
    return active_level().float32;
  } else {
    return active_level().float64;
  }
}

constexpr size_t padded(size_t columns) { return round_up(columns, kPadding); }

}  // namespace fastklr::simd
