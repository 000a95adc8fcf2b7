# Whether the CUDA back end is built when nobody says, and for which GPUs.
include(CheckLanguage)
set(ROLLMARK_OLDEST_NVCC 12.8)

# pip is given no options, so a wheel has the back end wherever that can be built.
if(SKBUILD AND NOT DEFINED ROLLMARK_CUDA)
  # Architectures that nvcc refuses are an error for later, and must not look like a lack of nvcc.
  set(wanted_architectures "$ENV{CUDAARCHS}")
  unset(ENV{CUDAARCHS})
  check_language(CUDA)
  set(ENV{CUDAARCHS} "${wanted_architectures}")

  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
  endif()
  if(NOT nvcc_banner MATCHES "release ([0-9.]+)")
    message(WARNING " Building without the CUDA back end, since no working nvcc is on the PATH.")
  elseif(CMAKE_MATCH_1 VERSION_LESS ROLLMARK_OLDEST_NVCC)
    message(WARNING " Building without the CUDA back end, since nvcc ${CMAKE_MATCH_1} is older than"
      " ${ROLLMARK_OLDEST_NVCC}.")
  else()
    set(ROLLMARK_CUDA ON CACHE BOOL "")
  endif()
endif()

# CMake reads CUDAARCHS itself, but only where this variable is unset.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND "$ENV{CUDAARCHS}" STREQUAL "")
  set(CMAKE_CUDA_ARCHITECTURES 80 90)
endif()
