# Running commands in the test's namespaces, waiting, and cleaning up.

step() { printf '%4ds  %s\n' $SECONDS "$*"; }

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

# await WHAT COMMAND...
await() {
	local what=$1 deadline=$((SECONDS + 150))
	shift
	until "$@" >"$W/log/await" 2>&1; do
		((SECONDS < deadline)) || fail "still waiting for $what: $(tail -n 5 "$W/log/await")"
		sleep 1
	done
}

# entry PID NSENTER_FLAGS... sets $enter, the prefix of a command that runs there in a clean environment.
entry() {
	enter=(nsenter -t "$@" env -i W="$W" HOME="$W" KUBECONFIG=/etc/kubernetes/admin.conf PATH="$W/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
}

# The host has the control plane. The node and systemd are two jails on it.
on_host() { entry "$host_pid" -m -u -n && "${enter[@]}" "$@"; }
on_node() { entry "$(pgrep -P "$node_pid")" -a && "${enter[@]}" "$@"; }
on_systemd() { entry "$(pgrep -P "$systemd_pid")" -a && "${enter[@]}" "$@"; }
on_builder() { "$@"; }
kube() { on_host kubectl --request-timeout=10s "$@"; }

# spawn LOG COMMAND... starts a command on the host, and leaves its process id in $!.
pids=()
spawn() {
	local log=$W/log/$1
	shift
	entry "$host_pid" -m -u -n
	"${enter[@]}" "$@" >"$log" 2>&1 &
	pids+=($!)
}

# documented_commands PAGE prints each sh block of a page with "HEADING#N<tab>" before each line.
documented_commands() {
	awk '/^```/ { inside = ($0 == "```sh"); n += inside; next }
		inside { print heading "#" n "\t" $0; next }
		sub(/^#+ /, "") { heading = $0; n = 0 }' "$root/docs/$1"
}

# follow WHERE PAGE HEADING#N runs one block of the docs in $folder.
follow() {
	local script
	script=$(documented_commands "$2" | awk -F'\t' -v block="$3" '$1 == block { print $2 }')
	[ -n "$script" ] || fail "docs/$2 has no block $3"
	echo "$2 $3" >>"$W/followed"
	"on_$1" timeout 900 bash -exo pipefail -c "cd '$folder'; $script" >"$W/log/block" 2>&1 ||
		fail "docs/$2, $3: $(tail -n 30 "$W/log/block")"
	cat "$W/log/block" >>"$W/log/commands"
}

expect_output() { grep -v '^+' "$W/log/block" | grep -E -- "$1" >/dev/null || fail "no '$1' in: $(cat "$W/log/block")"; }

expect_all_documented_commands_ran() {
	local page missed
	for page in install.md deployment.md upgrade.md credentials.md metrics.md; do
		missed=$(documented_commands $page | cut -f 1 | sed "s/^/$page /" | sort -u | comm -23 - <(sort -u "$W/followed"))
		[ -z "$missed" ] || fail "never ran: $missed"
	done
}

clean_up() {
	set +e
	# A jail's death takes its whole PID namespace with it.
	if ((${#pids[@]})); then
		{ kill -KILL "${pids[@]}" && wait "${pids[@]}"; } 2>/dev/null
	fi
	ip netns delete "$id" 2>/dev/null
	mkdir "$W/cgroup"
	unshare -m --propagation private bash -c '
		mount -t cgroup2 none "$0" || exit
		for _ in {1..50}; do
			compgen -G "$0/op-$1-*" >/dev/null || exit 0
			find "$0/op-$1"-* -depth -type d -delete 2>/dev/null || sleep 0.2
		done
		echo "could not remove the cgroups op-$1-*" >&2' "$W/cgroup" "$id"
	if [ "$1" = 0 ] && [ -z "${KEEP:-}" ]; then
		rm -rf --one-file-system "$W"
	else
		echo "The logs are in $W/log and $W/ov/var/u/log." >&2
	fi
}
