# What both vendors' plug-ins may use, and the sources that both build.
add_library(rollmark_gpu INTERFACE)
target_link_libraries(rollmark_gpu INTERFACE rollmark_base rollmark_common)
file(GLOB shared_sources CONFIGURE_DEPENDS *.cu)
# The head needs a BLAS, which only CUDA's plug-ins have.
list(FILTER shared_sources EXCLUDE REGEX "/(blas_cublaslt|head|sparse_[a-z]+).cu$")
if(ROLLMARK_ROCM)
  add_subdirectory(hip)
endif()

if(NOT ROLLMARK_CUDA)
  return()
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS ROLLMARK_OLDEST_NVCC)
  message(FATAL_ERROR "The CUDA back end needs nvcc ${ROLLMARK_OLDEST_NVCC} or later, not "
    "${CMAKE_CUDA_COMPILER_VERSION}")
endif()

if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's CMake does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
# Only the products written as fmaf are fused. Left to the compiler, two kernels that share a
# formula could round it differently, and sample would lose selected_logp's bits.
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>)

# WGMMA exists on sm_90a alone.
file(GLOB sources CONFIGURE_DEPENDS hopper/*.cu)
add_library(rollmark_hopper OBJECT ${sources})
set_target_properties(rollmark_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)
target_link_libraries(rollmark_hopper PRIVATE rollmark_gpu)

add_library(rollmark_cuda MODULE)
target_link_libraries(rollmark_cuda PRIVATE rollmark_hopper)

# What ROLLMARK_PORTABLE=1 opens in its place: the code that AMD GPUs get. Built with the tests.
add_library(rollmark_cuda_portable MODULE)
target_compile_definitions(rollmark_cuda_portable PRIVATE ROLLMARK_GPU_PORTABLE=1)
set_target_properties(rollmark_cuda_portable PROPERTIES
  EXCLUDE_FROM_ALL $<NOT:$<BOOL:${ROLLMARK_TESTS}>>)

foreach(plugin rollmark_cuda rollmark_cuda_portable)
  target_sources(${plugin} PRIVATE ${shared_sources} blas_cublaslt.cu head.cu monitor_nvml.cpp
    sparse_backward.cu sparse_logits.cu)
  target_link_libraries(${plugin} PRIVATE rollmark_gpu rollmark ${CMAKE_DL_LIBS})
  # Keeps our copy of the CUDA runtime apart from PyTorch's.
  target_link_options(${plugin} PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
endforeach()
