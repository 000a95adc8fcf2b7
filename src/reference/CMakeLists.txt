rollmark_part(reference rollmark)
target_compile_options(rollmark_reference PRIVATE $<$<CONFIG:Release>:-O2> $<$<CONFIG:Sanitize>:-O1>)
