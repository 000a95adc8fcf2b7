rollmark_part(records rollmark_support nlohmann_json::nlohmann_json)
# Reading 100,000 records is spent in these.
set_source_files_properties(json_cursor.cpp csv_rows.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
