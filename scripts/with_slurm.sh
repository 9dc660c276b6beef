#!/bin/bash
# Runs one command beside a one-node Slurm, then stops that Slurm and removes its files.
#
#   apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
#   scripts/with_slurm.sh python scripts/check_slurm.py      # as root; or `bash` for a shell
#
# All of it lives in a network namespace of its own that has only loopback, and /etc is not touched.
set -euo pipefail
[ $# -gt 0 ] || { echo "usage: $0 COMMAND [ARGUMENT...]" >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "$0: slurmd needs root." >&2; exit 2; }
[ -n "${FGDQN_OWN_NETWORK:-}" ] || FGDQN_OWN_NETWORK=1 exec unshare --net "$0" "$@"
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with 127.0.0.1 alone, getaddrinfo tells Slurm that there is no IPv4

home=$(mktemp -d)
daemons=()
stop() {
    timeout 10 scancel --me || true
    for _ in $(seq 30); do [ -n "$(timeout 5 squeue --noheader)" ] && sleep 1 || break; done
    for id in "${daemons[@]}"; do kill "$id" && wait "$id" || true; done
    rm -rf "$home"
}
trap stop EXIT
chmod 755 "$home"
mkdir "$home/state" "$home/spool"

export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=fgdqn
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge.socket,cred_expire=10
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
PropagatePrioProcess=1
NodeName=node NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=4000
PartitionName=main Nodes=node Default=YES
END

start() {
    "$@" >>"$home/log" 2>&1 &
    daemons=($! "${daemons[@]}")
}
await() {
    for _ in $(seq 60); do eval "$1" 2>/dev/null && return; sleep 0.5; done
    cat "$home/log" >&2
    exit 1
}
mungekey --create --keyfile="$home/munge.key"
start munged --foreground --key-file="$home/munge.key" --socket="$home/munge.socket" \
    --pid-file="$home/munged.pid" --seed-file="$home/munged.seed"
await '[ -S "$home/munge.socket" ]'
start slurmctld -D
start slurmd -D -N node
await '[ "$(sinfo --noheader --format=%T)" = idle ]'
"$@"
