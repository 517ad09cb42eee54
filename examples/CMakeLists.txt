foreach(name hello server transpose)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE opstat_header)
endforeach()

# Not find_package(dnnl): Debian's asks for OpenCL's headers, which a CPU program does not need.
find_library(DNNL_LIBRARY dnnl)
if(DNNL_LIBRARY)
  add_executable(resnet resnet/main.cpp resnet/network.cpp)
  target_link_libraries(resnet PRIVATE opstat_header ${DNNL_LIBRARY})
else()
  message(STATUS "The ResNet example is left out: it needs oneDNN (libdnnl-dev)")
endif()

# Sanitized and cross builds are only for testing opstat's own programs.
if(NOT OPSTAT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(vulkan)
endif()
