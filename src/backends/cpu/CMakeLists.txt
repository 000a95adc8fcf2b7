rollmark_part(cpu hwy::hwy Threads::Threads)
target_compile_options(rollmark_cpu PRIVATE $<$<CONFIG:Release>:-O2>)
