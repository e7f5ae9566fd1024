# jail.sh NAME COMMAND...: makes the command PID 1 of namespaces in which it can change neither the
# kernel's settings nor any cgroup but its own. The kubelet and systemd must never run outside one.
set -e
[ -e /run/e2e-host ] || { echo "not contained" >&2; exit 1; }
if [ $$ != 1 ]; then
	cgroups=/run/cg-$1
	mkdir "$cgroups"
	mount -t cgroup2 none "$cgroups"
	mkdir -p "$cgroups/op-$1"
	echo $$ >"$cgroups/op-$1/cgroup.procs"
	umount "$cgroups"
	rmdir "$cgroups"
	exec unshare -m -p -i -u -C -f --kill-child --mount-proc --propagation private bash "$0" "$@"
fi
shift
mount -t sysfs -o ro none /sys 2>/dev/null || mount -o remount,bind,ro /sys
mount -t cgroup2 none /sys/fs/cgroup
mount --bind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
# The kubelet insists on these values, so it is shown plain files that hold them.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
	fake=$W/node/fake/$(basename ${setting%=*})
	echo ${setting#*=} >"$fake"
	mount --bind "$fake" /proc/sys/${setting%=*}
done
mount --bind /dev/null /dev/kmsg
mount -t tmpfs none /run
exec "$@"
