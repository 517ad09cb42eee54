add_library(opstat_header INTERFACE)
target_include_directories(opstat_header INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(opstat_header INTERFACE Threads::Threads)
install(DIRECTORY opstat TYPE INCLUDE)
