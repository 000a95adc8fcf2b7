rollmark_part(report rollmark_records rollmark_shapes rollmark_support)
target_link_libraries(rollmark_report PRIVATE mustache::mustache)
file(GLOB page CONFIGURE_DEPENDS page/*)
rollmark_embed(rollmark_report page ${page} ${ROLLMARK_CHART_JS})
