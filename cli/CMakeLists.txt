# What the command lines of opstat and opstatd share.
add_library(opstat_cli INTERFACE)
opstat_share_headers(opstat_cli INTERFACE "" "cli/command_line.h;cli/self_description.h")
target_link_libraries(opstat_cli INTERFACE opstat_os)
