rollmark_part(records rollmark_support)
target_link_libraries(rollmark_records PRIVATE csv::csv)
# Reading and writing 100,000 records is spent here.
target_compile_options(rollmark_records PRIVATE $<$<CONFIG:Release>:-O2>)
