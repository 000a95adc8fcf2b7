rollmark_part(cpu rollmark_common hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
# A row's bits must not depend on which products the compiler chooses to fuse.
target_compile_options(rollmark_cpu PRIVATE -ffp-contract=off $<$<CONFIG:Release>:-O2>)
# Where __OPTIMIZE__ is defined Highway forces inlining, which takes many minutes under sanitizers.
target_compile_options(rollmark_cpu PRIVATE $<$<CONFIG:Sanitize>:-O1 -U__OPTIMIZE__>)
# The pool's threads live as long as the process, so their code must never be unloaded.
target_link_options(rollmark_cpu INTERFACE LINKER:-z,nodelete)
set_source_files_properties(threshold.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
