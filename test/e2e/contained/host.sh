# Holds the test's mount, UTS and network namespaces open. What is written to /etc, /var and /usr
# in them lands in $W.
set -e
[ "$(readlink /proc/self/ns/mnt)" != "$(readlink /proc/$PPID/ns/mnt)" ] || { echo "not contained" >&2; exit 1; }
hostname cp1
for dir in etc var usr; do
	mkdir -p "$W/ov/$dir"/{u,w}
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$W/ov/$dir/u,workdir=$W/ov/$dir/w" /$dir
done
mount -t tmpfs none /run
mkdir -p /etc/kubernetes
mount --bind "$W/etc/kubernetes" /etc/kubernetes
touch /run/e2e-host
exec sleep 2400
