rollmark_part(report rollmark_records rollmark_shapes rollmark_support)
target_link_libraries(rollmark_report PRIVATE mustache::mustache)
# A page or a comparison of 100,000 records is spent in these.
set_source_files_properties(compare.cpp compare_latency.cpp table.cpp
  dashboard/results.cpp dashboard/workload_sections.cpp dashboard/html.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
file(GLOB page CONFIGURE_DEPENDS page/*)
rollmark_embed(rollmark_report page ${page} ${ROLLMARK_CHART_JS})
