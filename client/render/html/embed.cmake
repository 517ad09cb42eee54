# cmake -DSTYLE=FILES -DSCRIPT=FILES -DHEADER=FILE -P embed.cmake: joins each list into a C++ string.
function(embed name)
  foreach(file ${ARGN})
    file(READ ${file} text)
    string(APPEND joined "${text}")
  endforeach()
  file(APPEND ${HEADER} "inline constexpr std::string_view ${name} = R\"asset(${joined})asset\";\n")
endfunction()

file(WRITE ${HEADER} "#pragma once\n#include <string_view>\n")
embed(kHtmlStyle ${STYLE})
embed(kHtmlScript ${SCRIPT})
