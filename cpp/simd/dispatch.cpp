#include "simd/dispatch.hpp"

#include <cstdlib>
#include <stdexcept>
#include <xsimd/xsimd.hpp>

namespace fastklr::simd {

extern const Level baseline_level;
#ifdef FASTKLR_X86_LEVELS
extern const Level avx2_level;
extern const Level avx512_level;
extern const ByteRoutines vnni_routines;
#endif

std::vector<const Level*> supported_levels() {
  std::vector<const Level*> levels{&baseline_level};
#ifdef FASTKLR_X86_LEVELS
  const auto cpu = xsimd::available_architectures();
  if (cpu.fma3_avx2 != 0) levels.push_back(&avx2_level);
  if (cpu.avx512bw != 0 && cpu.avx512dq != 0) levels.push_back(&avx512_level);
#endif
  return levels;
}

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
