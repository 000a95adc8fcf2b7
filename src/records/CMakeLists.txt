rollmark_part(records rollmark_support)
target_link_libraries(rollmark_records PRIVATE csv::csv)
# Reading 100,000 records is spent in these.
set_source_files_properties(json.cpp csv_file.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
