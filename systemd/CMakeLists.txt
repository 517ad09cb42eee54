# The unit names the program by its path, which `cmake --install --prefix` decides late.
install(CODE "
  set(OPSTATD [[${CMAKE_INSTALL_BINDIR}/opstatd]])
  cmake_path(ABSOLUTE_PATH OPSTATD BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  configure_file([[${CMAKE_CURRENT_SOURCE_DIR}/opstatd.service.in]]
                 [[${CMAKE_CURRENT_BINARY_DIR}/opstatd.service]] @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/opstatd.service DESTINATION lib/systemd/system)
