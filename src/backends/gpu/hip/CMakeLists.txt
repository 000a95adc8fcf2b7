if(NOT DEFINED CMAKE_HIP_ARCHITECTURES)
  set(CMAKE_HIP_ARCHITECTURES gfx942)
endif()
enable_language(HIP)
set(CMAKE_HIP_STANDARD 20)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rollmark_rocm MODULE ${shared_sources} ${sources})
set_source_files_properties(${shared_sources} PROPERTIES LANGUAGE HIP)
target_compile_definitions(rollmark_rocm PRIVATE ROLLMARK_GPU_PORTABLE=1)
# No contraction, for the reason given for CUDA. A lambda that is not inlined would put its captures
# in scratch memory, and hoisting the cold paths' constants out of loops would spill scalar registers.
set(options -ffp-contract=off "SHELL:-mllvm -amdgpu-early-inline-all"
  "SHELL:-mllvm -amdgpu-function-calls=false" "SHELL:-mllvm -disable-machine-licm")
target_compile_options(rollmark_rocm PRIVATE "$<$<COMPILE_LANGUAGE:HIP>:${options}>")
target_link_libraries(rollmark_rocm PRIVATE rollmark_gpu rollmark)
target_link_options(rollmark_rocm PRIVATE LINKER:--no-undefined)
