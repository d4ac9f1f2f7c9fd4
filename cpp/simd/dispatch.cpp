#include "simd/dispatch.hpp"

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <xsimd/xsimd.hpp>

#if defined(FASTKLR_X86_LEVELS) && defined(_MSC_VER)
#include <intrin.h>
#elif defined(FASTKLR_X86_LEVELS)
#include <cpuid.h>
#endif

namespace fastklr::simd {

extern const Level baseline_level;

#ifdef FASTKLR_X86_LEVELS
extern const Level avx2_level;
extern const Level avx512_level;
extern const ByteRoutines vnni_routines;

namespace {

template <unsigned... kPositions>
constexpr std::uint32_t kBits = ((1U << kPositions) | ...);

// All that -march=x86-64-v3 lets the compiler use.
constexpr CpuFeatures kVersion3{
    // SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, AVX, F16C
    .basic = kBits<0, 9, 12, 13, 19, 20, 22, 23, 26, 28, 29>,
    .structured = kBits<3, 5, 8>,  // BMI1, AVX2, BMI2
    .extended = kBits<0, 5>};      // LAHF, LZCNT

// What -march=x86-64-v4 adds: AVX-512 F, DQ, CD, BW and VL.
constexpr CpuFeatures kVersion4{.structured = kBits<16, 17, 28, 30, 31>};

bool includes(const CpuFeatures& cpu, const CpuFeatures& needed) {
  return (needed.basic & ~cpu.basic) == 0 && (needed.structured & ~cpu.structured) == 0 &&
         (needed.extended & ~cpu.extended) == 0;
}

/// EAX, EBX, ECX and EDX.
std::array<std::uint32_t, 4> cpuid(std::uint32_t leaf) {
  std::array<std::uint32_t, 4> registers{};
#ifdef _MSC_VER
  __cpuidex(reinterpret_cast<int*>(registers.data()), static_cast<int>(leaf), 0);
#else
  __cpuid_count(leaf, 0, registers[0], registers[1], registers[2], registers[3]);
#endif
  return registers;
}

}  // namespace

std::vector<const Level*> levels_for(const CpuFeatures& cpu) {
  if (!includes(cpu, kVersion3)) return {&baseline_level};
  if (!includes(cpu, kVersion4)) return {&baseline_level, &avx2_level};
  return {&baseline_level, &avx2_level, &avx512_level};
}

std::vector<const Level*> supported_levels() {
  // xsimd knows only some of the features, but also whether the system saves the wide registers.
  const auto usable = xsimd::available_architectures();
  if (usable.avx2 == 0) return {&baseline_level};
  CpuFeatures cpu{cpuid(1)[2], cpuid(7)[1], cpuid(0x80000001)[2]};
  if (usable.avx512f == 0) cpu.structured &= ~kVersion4.structured;
  return levels_for(cpu);
}
#else
std::vector<const Level*> levels_for(const CpuFeatures& /*cpu*/) { return {&baseline_level}; }
std::vector<const Level*> supported_levels() { return {&baseline_level}; }
#endif

namespace {

const Level& choose_level() {
  const std::vector<const Level*> levels = supported_levels();
  const char* forced = std::getenv("FASTKLR_SIMD");
  if (forced == nullptr || *forced == '\0') return *levels.back();
  std::string names;
  for (const Level* level : levels) {
    if (std::string(forced) == level->name) return *level;
    names += std::string(names.empty() ? "" : ", ") + level->name;
  }
  throw std::invalid_argument(std::string("FASTKLR_SIMD is '") + forced +
                              "', but this CPU supports only: " + names + ".");
}

}  // namespace

const Level& active_level() {
  static const Level& level = choose_level();
  return level;
}

const ByteRoutines* byte_routines() {
#ifdef FASTKLR_X86_LEVELS
  if (&active_level() == &avx512_level && xsimd::available_architectures().avx512vnni_bw != 0)
    return &vnni_routines;
#endif
  return nullptr;
}

}  // namespace fastklr::simd
