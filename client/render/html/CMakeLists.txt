set(style assets/page.css)
set(script assets/elements.js assets/distribution.js assets/change_bars.js assets/icicle.js
  assets/labels.js assets/roofline.js assets/table.js assets/timeline.js assets/main.js)
set(header ${CMAKE_CURRENT_BINARY_DIR}/html_assets.h)
add_custom_command(OUTPUT ${header}
  COMMAND ${CMAKE_COMMAND} "-DSTYLE=${style}" "-DSCRIPT=${script}" -DHEADER=${header} -P embed.cmake
  DEPENDS embed.cmake ${style} ${script}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)

opstat_library(opstat_html
  SOURCES blocks.cpp diff_page.cpp document.cpp icicle.cpp op_list.cpp report_page.cpp
          roofline.cpp timeline.cpp
  USES opstat_table PkgConfig::openssl)
target_sources(opstat_html PRIVATE ${header})
target_include_directories(opstat_html PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
opstat_glue(opstat_html)
