// kernel-at x86|arm64 FILE: reads offsets into the file, in hexadecimal, and prints a line for each
// with the multiplications around it: such as "avx2 f32", or "none", or "unknown".
#include <fstream>
#include <iostream>
#include <string>

#include "collectors/instructions/kernel_finder.h"

int main(int argc, char** argv) {
  using opstat::collectors::KernelFinder;
  if (argc != 3) return 2;
  std::ifstream file(argv[2], std::ios::binary);
  KernelFinder finder(
      [&](uint64_t offset, std::span<uint8_t> out) {
        file.clear();
        file.seekg(static_cast<std::streamoff>(offset));
        file.read(reinterpret_cast<char*>(out.data()), std::ssize(out));
        return static_cast<size_t>(file.gcount());
      },
      std::string(argv[1]) == "arm64" ? opstat::collectors::decode_arm64 : KernelFinder::kNative);
  for (uint64_t offset = 0; std::cin >> std::hex >> offset;) {
    const auto found = finder.around(offset);
    if (found && !found->isa.empty()) {
      std::cout << found->isa << ' ' << found->type << '\n';
    } else {
      std::cout << (found ? "none\n" : "unknown\n");
    }
  }
}
