cmake_minimum_required(VERSION 3.20)
project(fastklr LANGUAGES CXX)

option(FASTKLR_SYSTEM_XSIMD "Use an installed xsimd instead of the headers in pythran" OFF)
option(FASTKLR_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move code between instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)
if(MSVC)
  target_compile_options(settings INTERFACE /utf-8 /bigobj)
else()
  # Without implicit fused multiply-adds, a sum has the same bits wherever it is inlined.
  target_compile_options(settings INTERFACE -ffp-contract=off -fno-math-errno -Wall -Wextra
                                            $<$<BOOL:${FASTKLR_WERROR}>:-Werror>)
endif()

if(FASTKLR_SYSTEM_XSIMD)
  find_package(xsimd 14.1 REQUIRED)
  target_link_libraries(settings INTERFACE xsimd)
else()
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.util import find_spec; print(find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE pythran_directory
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  target_include_directories(settings SYSTEM INTERFACE "${pythran_directory}")
endif()

file(GLOB solver_sources CONFIGURE_DEPENDS cpp/*/*.cpp)
list(FILTER solver_sources EXCLUDE REGEX "cpp/(bindings/[^/]*|simd/(level|vnni)\\.cpp)$")
add_library(solvers OBJECT ${solver_sources})
target_link_libraries(solvers PRIVATE settings Threads::Threads)

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
target_link_libraries(_core PRIVATE solvers settings Threads::Threads)

# Parsing these headers is much of the build. A compiler cache saves more, and refuses them.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  target_precompile_headers(
    solvers PRIVATE <algorithm> <chrono> <cmath> <condition_variable> <functional> <memory>
    <mutex> <numeric> <optional> <span> <thread> <vector>)
  target_precompile_headers(_core PRIVATE cpp/bindings/bindings.hpp)
endif()

# The inner loops are one source, compiled once per instruction set.
function(add_simd_level name source)
  add_library(simd_${name} OBJECT cpp/simd/${source})
  target_link_libraries(simd_${name} PRIVATE settings)
  target_compile_definitions(simd_${name} PRIVATE FASTKLR_LEVEL=${name} FASTKLR_TABLE=${name}_level)
  target_compile_options(simd_${name} PRIVATE ${ARGN})
  target_link_libraries(_core PRIVATE simd_${name})
endfunction()

add_simd_level(baseline level.cpp)
include(CheckCXXSourceCompiles)
check_cxx_source_compiles(
  "#if !defined(__x86_64__) && !defined(_M_X64)\n#error\n#endif\nint main() {}" FASTKLR_X86)
if(FASTKLR_X86)
  target_compile_definitions(solvers PRIVATE FASTKLR_X86_LEVELS)
  if(MSVC)
    add_simd_level(avx2 level.cpp /arch:AVX2)
    add_simd_level(avx512 level.cpp /arch:AVX512)
    add_simd_level(avx512vnni vnni.cpp /arch:AVX512)
  else()
    add_simd_level(avx2 level.cpp -march=x86-64-v3)
    # GCC 12 warns about the undefined registers in its own AVX-512 header.
    set(avx512 -march=x86-64-v4 -mprefer-vector-width=512 -Wno-uninitialized
               $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    add_simd_level(avx512 level.cpp ${avx512})
    add_simd_level(avx512vnni vnni.cpp ${avx512} -mavx512vnni)
  endif()
endif()

add_custom_command(
  OUTPUT lapack_bridge.cpp
  COMMAND Python::Interpreter -m cython --cplus --module-name fastklr._lapack
          "${PROJECT_SOURCE_DIR}/cpp/bindings/lapack_bridge.pyx" -o lapack_bridge.cpp
  DEPENDS cpp/bindings/lapack_bridge.pyx
  VERBATIM)
python_add_library(_lapack MODULE WITH_SOABI lapack_bridge.cpp)
target_include_directories(_lapack PRIVATE cpp)

install(TARGETS _core _lapack LIBRARY DESTINATION fastklr)
