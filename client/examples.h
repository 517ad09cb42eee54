// What --help prints under each command's options.
#pragma once

namespace opstat::client {

inline constexpr const char* kExamples = R"(Examples:
  opstat run -- python infer.py      count one command; no service is needed
  opstat explain -- python infer.py  how far is each layer from the limit, and why?
  opstat ps                          what the service is counting
  opstat top                         the live view
  opstat report --pid 4121 --tail 99 why is p99 slow?
  opstat compare ./old ./new         did my change help?

`opstat COMMAND --help` has each command's options.)";

inline constexpr const char* kRunExamples = R"(Examples:
  opstat run -- python infer.py
  opstat run --phase decode -- llama-completion -m model.gguf -p Hello -n 64 -no-cnv
  opstat run --tree --limit 0 -- ./resnet
  opstat run -e cycles,instructions,LLC-load-misses --sort LLC-load-misses -- ./resnet
  opstat run -e topdown -- ./resnet                 or the set cache, tlb or branch
  opstat run --simulate --cache l1=32K,ll=8M -- ./resnet
  opstat run --format json --report counts.json -- ./resnet
  opstat run --warmup 1 --iterations 1 --format tflm-csv -- ./resnet
  opstat run --warmup 5 --iterations 20 -o resnet.opstat -- ./resnet
  opstat run --warmup 5 --gpu-capture sixth.rdc -- ./vulkan-attention

The default events are cycles, instructions, cache-references, cache-misses, task-clock and
page-faults. The exit status is the command's, or 125 if opstat itself fails.)";

inline constexpr const char* kExplainExamples = R"(Examples:
  opstat explain -- llama-completion -m model.gguf -p Hello -n 64 -no-cnv
  opstat explain --format html --report roofline.html -- python infer.py
  opstat explain resnet.opstat --by layer
  opstat explain --pid 4121 --phase decode

With a command, it first measures this machine's limits, unless they are kept. For a capture or a
running process it measures nothing, so run `opstat roofs` once at a quiet time.)";

inline constexpr const char* kPsExamples = R"(Examples:
  opstat ps
  opstat ps --format json
  opstat ps --host board)";

inline constexpr const char* kTopExamples = R"(Examples:
  opstat top                                 ? lists its keys, and q quits
  opstat top --pid 4121 --by type
  opstat top --pid 4121 --mode exact -e cache
  opstat top --count 5 > top.txt             plain tables)";

inline constexpr const char* kWatchExamples = R"(Examples:
  opstat watch
  opstat watch --pid 4121 --interval 5s --by type
  opstat watch --pid 4121 --mode exact -e cache --every 10
  opstat watch --format json --count 10      one report a line)";

inline constexpr const char* kReportExamples = R"(Examples:
  opstat report
  opstat report --pid 4121 --sort p99 --limit 10
  opstat report --pid 4121 --by inference      the slowest inferences, and why
  opstat report --pid 4121 --tail 99           the slowest calls too
  opstat report --pid 4121 --by thread --filter conv
  opstat report --pid 4121 --by symbol --sum-by process
  opstat report --pid 4121 --op layer4.1.conv2 --by address
  opstat report --format csv > ops.csv
  opstat report --format html > ops.html
  opstat report resnet.opstat --format chrome > resnet.json      for Perfetto and Tracy
  opstat report resnet.opstat --format markdown      from a capture; no daemon is needed)";

inline constexpr const char* kRecordExamples = R"(Examples:
  opstat record --pid 4121 --duration 30s -o server.opstat
  opstat record --pid 4121 --mode exact --warmup 5 --iterations 100 -o server.opstat
  opstat record --pid 4121 --last 10s -o hiccup.opstat      what just happened
  opstat record --host board --duration 10s -o board.opstat

Without a bound it records until Ctrl-C, or until the process ends.)";

inline constexpr const char* kCallsExamples = R"(Examples:
  opstat calls resnet.opstat > calls.csv
  opstat calls resnet.opstat --format json      one call a line)";

inline constexpr const char* kDiffExamples = R"(Examples:
  opstat diff old.opstat new.opstat --fail-if 'instructions>+2%'
  opstat diff old.opstat new.opstat --fail-if 'gflops<-5%'
  opstat diff old/ new/ --per inference --format markdown      several runs a side

The exit status is 1 if a rule fails, and 2 if a counter is missing or the runs cannot be compared.)";

inline constexpr const char* kCompareExamples = R"(Examples:
  opstat compare 'python infer.py' 'python infer.py --channels-last'
  opstat compare --runs 20 --fail-if 'task-clock>+5%' old/resnet new/resnet
  opstat compare --simulate --fail-if 'instructions>+1%' old/resnet new/resnet      needs no PMU

The exit status is 1 if a rule fails, and 2 if a counter is missing or a command fails.)";

inline constexpr const char* kEventsExamples = R"(Examples:
  opstat events
  opstat run -e cache -- ./resnet      a set that it lists)";

inline constexpr const char* kEnvExamples = R"text(Examples:
  eval "$(opstat env --export)"           for all that this shell starts
  opstat env --overhead 1% > opstat.env   for a server's unit, as its EnvironmentFile=

A list such as PYTHONPATH keeps what it has here. The opstat service does the counting.)text";

inline constexpr const char* kRoofsExamples = R"(Examples:
  opstat roofs
  taskset -c 0-7 opstat roofs --format json

It keeps every CPU that it may use busy for a few seconds.)";

inline constexpr const char* kDoctorExamples = R"(Examples:
  opstat doctor
  opstat doctor --sudo
  opstat doctor --format json > doctor.json

It also counts and samples a few ops with known answers. The exit status is 1 if it finds a fault.)";

}  // namespace opstat::client
