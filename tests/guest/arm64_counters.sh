# shellcheck shell=sh
# Runs in the guest: ops of known length, in every way that they can be counted, for an ordinary user
# through the shipped units.
systemctl start opstatd
run() { as_user "opstat run $*"; }
count() {
  name=$1 events=$2
  shift 2
  run -e "$events" --format json --report "$name.json" -- scenarios "$@"
}
both=cycles,instructions
twelve=$(for i in 1 2 3 4 5 6; do printf 'cycles/name=c%s/,instructions/name=i%s/,' "$i" "$i"; done)

for way in read mrs; do
  if [ $way = mrs ]; then echo 1 >/proc/sys/kernel/perf_user_access; fi
  # It takes the one CPU from them, again and again.
  timeout 1 sh -c 'while :; do :; done' &
  count known-$way $both known
  wait
  count helping-$way $both workers 1
  count turns-$way "$twelve" turns 1
  count wrap-$way $both wrap
done
run -e $both --format json --report unoptimised.json -- scenarios-unoptimised known
run -e $both --format json --report openmp.json -- counted-team
count sampled $both,task-clock workers 0
run --mode sampled -e cycles --format json --report short-ops.json -- \
  scenarios turns-running 1 10000 25000 0 >short-ops.txt
count multiplexed "$twelve" turns 0
count raw r11,r17 loop 100000 5
run -e "$twelve" -- scenarios turns 1 2>turns.txt
run -e $both,task-clock -- scenarios workers 0 2>sampled.txt
count hindsight $both hindsight 10000000
run --mode sampled -e cycles --format json --report spans.json -- scenarios hindsight 100000000
run -e $both --format tflm-csv --report ticks.csv -- scenarios loop 100000 2
for way in file generated; do
  run --by address --format json --report kernels-$way.json -- multiplying $way
done
