rollmark_part(records rollmark_support)
target_link_libraries(rollmark_records PRIVATE csv::csv)
