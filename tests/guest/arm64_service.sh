# shellcheck shell=sh
# Runs in the guest: an ordinary user watches a loop of 100,000 instructions through the service,
# exactly while another viewer asks for that, and then sampled again.
watch_loop() {
  as_user "scenarios loop 100000 & loop=\$!; sleep 1
    opstat watch --pid \$! --mode exact >/dev/null & sleep 2
    opstat watch --pid \$loop --count 1 --format json >$1.json
    opstat watch --pid \$loop --count 1 >$1.txt
    kill \$!; sleep 2
    opstat watch --pid \$loop --count 1 --interval 20s --by symbol --format json >$1-after.json
    kill \$loop"
}

echo 3 >/proc/sys/kernel/perf_event_paranoid
as_user "opstat run --format json --report refused.json -- scenarios loop 100000 5"
as_user "opstat run -- scenarios loop 100000 5" 2>refused.txt
as_user "opstat run --sudo --format json --report sudo.json -- scenarios loop 100000 5"
as_user "opstat doctor" >doctor-refused.txt
pidof opstatd opstat-broker >left-over

systemctl start opstatd
systemctl is-active opstatd >state
for name in opstatd opstat-broker; do
  grep -E '^(Uid|CapEff)' "/proc/$(pidof "$name")/status" >"$name.status"
done

watch_loop read
cat /proc/sys/kernel/perf_user_access >user-access
echo 1 >/proc/sys/kernel/perf_user_access
watch_loop mrs
as_user "opstat run --format json --report pool.json -- scenarios pool"
opstat run -e instructions,instructions:k --format json --report kernel.json -- scenarios known
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/limited
echo 10000 100000 >/sys/fs/cgroup/limited/cpu.max
opstat run --format json --report quota.json -- \
  sh -c 'echo $$ >/sys/fs/cgroup/limited/cgroup.procs && exec scenarios hungry 2'
cp /sys/fs/cgroup/limited/cpu.stat .
as_user "opstat doctor" >doctor.txt
as_user "opstat events" >events.txt

systemctl stop opstatd.socket opstatd
systemctl show -P Result opstatd >stopped
