#!/bin/sh
# Runs three confd daemons against one Consul. It writes a good value, and then a bad one.
set -eu
CONFD_CONFDIR=$(cd "$(dirname "$0")" && pwd)
export CONFD_CONFDIR CONFD_BACKEND=consul
hosts="web1 web2 web3" pids=""

consul kv put rollout-demo/app/workers 4 >/dev/null
work=$(mktemp -d)
trap 'kill $pids || true; wait; consul kv delete -recurse rollout-demo/ >/dev/null; rm -r "$work"' EXIT
trap 'exit 1' INT TERM

for host in $hosts; do
	mkdir "$work/$host"
	(cd "$work/$host" && exec confd -watch -host-id "$host" -state-dir state 2>log) &
	pids="$pids $!"
done
for host in $hosts; do
	confd status -state-dir "$work/$host/state" -wait 1m >/dev/null
done

echo "== A good value, workers=8, goes to the canary and then to the rest"
consul kv put rollout-demo/app/workers 8 >/dev/null
confd rollout status -wait 1m

printf '\n== A bad value, workers=0, stops at the canary\n'
consul kv put rollout-demo/app/workers 0 >/dev/null
confd rollout status -wait 1m || [ $? = 1 ]

echo
for host in $hosts; do
	echo "$host has run with workers: $(xargs <"$work/$host/reloads")"
done
