find_file(ROLLMARK_CHART_JS chart.min.js
  PATHS ${CMAKE_PREFIX_PATH} ENV CMAKE_PREFIX_PATH ${CMAKE_SYSTEM_PREFIX_PATH}
  PATH_SUFFIXES share/javascript/chart.js
  DOC "chart.min.js of Chart.js 3.9, which the HTML dashboard embeds")
set(chart_js ${ROLLMARK_CHART_JS})
if(NOT chart_js)
  include(FetchContent)
  FetchContent_Declare(chart_js
    URL https://github.com/chartjs/Chart.js/releases/download/v3.9.1/chart.js-3.9.1.tgz
    URL_HASH SHA256=111e0751796f087a51e94dfed910ccfb1278fd30e584a6e48514dba9ae7e72c6
    DOWNLOAD_EXTRACT_TIMESTAMP OFF)
  FetchContent_MakeAvailable(chart_js)
  set(chart_js ${chart_js_SOURCE_DIR}/dist/chart.min.js)
endif()

rollmark_part(report rollmark_records rollmark_shapes)
file(GLOB page CONFIGURE_DEPENDS page/*)
rollmark_embed(rollmark_report page ${page} ${chart_js})
