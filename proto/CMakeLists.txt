set(protos capture.proto report.proto service.proto)
list(TRANSFORM protos PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/opstat/v1/)
set(made ${CMAKE_CURRENT_BINARY_DIR}/opstat/v1)
add_custom_command(
  OUTPUT ${made}/capture.pb.cc ${made}/report.pb.cc ${made}/service.pb.cc ${made}/service.grpc.pb.cc
         ${made}/capture.pb.h ${made}/report.pb.h ${made}/service.pb.h ${made}/service.grpc.pb.h
  COMMAND ${PROTOC} --experimental_allow_proto3_optional -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=.
          --grpc_out=. --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} ${protos}
  DEPENDS ${protos})

opstat_library(opstat_proto SOURCES ${made}/capture.pb.cc ${made}/report.pb.cc ${made}/service.pb.cc
  HEADERS proto/quiet_protobuf.h USES PkgConfig::protobuf)
target_include_directories(opstat_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
opstat_library(opstat_grpc SOURCES ${made}/service.grpc.pb.cc USES opstat_proto PkgConfig::grpc)
set_target_properties(opstat_proto PROPERTIES UNITY_BUILD OFF)
opstat_glue(opstat_grpc)
target_compile_options(opstat_proto PRIVATE -w $<$<CONFIG:Sanitize>:-O0>)
target_compile_options(opstat_grpc PRIVATE -w)

opstat_library(opstat_grpc_log SOURCES grpc_log.cpp USES PkgConfig::grpc)
target_compile_definitions(opstat_grpc_log PRIVATE
  OPSTAT_GRPC_LOGS_BY_ABSEIL=$<VERSION_GREATER_EQUAL:${grpc_VERSION},1.65>)
set_target_properties(opstat_grpc_log PROPERTIES UNITY_BUILD OFF)  # so that the linter finds it
target_link_libraries(opstat_grpc PUBLIC opstat_grpc_log)

set(health grpc/health/v1/health)
add_custom_command(OUTPUT ${health}.pb.cc ${health}.pb.h
  COMMAND ${PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. ${health}.proto
  DEPENDS ${health}.proto)
add_library(opstat_health OBJECT ${health}.pb.cc)
target_include_directories(opstat_health PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(opstat_health PRIVATE PkgConfig::protobuf)
target_compile_options(opstat_health PRIVATE -w -O0)

install(DIRECTORY opstat DESTINATION ${CMAKE_INSTALL_DATADIR}/opstat/proto)
