# Becomes systemd, under jail.sh. It sees none of the machine's units, generators or devices.
set -e
[ $$ = 1 ] && [ ! -w /proc/sys/vm/swappiness ] || { echo "not contained" >&2; exit 1; }

for target in sysinit basic network-online multi-user shutdown op; do
	printf '[Unit]\nDefaultDependencies=no\n' >"$W/sd/units/$target.target"
done
# There is no journal.
mkdir "$W/sd/units/service.d"
printf '[Service]\nStandardOutput=append:/var/log/%%N.log\n' >"$W/sd/units/service.d/log.conf"
mount --bind "$W/sd/units" /etc/systemd/system

mount -t tmpfs -o mode=755 none /run/.dev --mkdir
for device in null zero full random urandom tty; do cp -a /dev/$device /run/.dev/; done
mkdir /run/.dev/{pts,shm}
ln -s pts/ptmx /run/.dev/ptmx
mount --bind /run/.dev /dev
mount -t devpts -o newinstance,ptmxmode=666 none /dev/pts
touch /dev/console

mount -t tmpfs none /var/tmp
mount -t tmpfs none /run/.tmp --mkdir
mkdir "/run/.tmp/${W#/tmp/}"
mount --rbind "$W" "/run/.tmp/${W#/tmp/}"
mount --rbind /run/.tmp /tmp
# LoadCredential needs this.
mount --make-rshared /
exec env -i container=op SYSTEMD_UNIT_PATH=/etc/systemd/system \
	SYSTEMD_GENERATOR_PATH="$W/sd/empty" SYSTEMD_ENVIRONMENT_GENERATOR_PATH="$W/sd/empty" \
	setpriv --bounding-set=-sys_time,-sys_module,-sys_boot,-sys_rawio /lib/systemd/systemd --system --unit=op.target --log-target=console
