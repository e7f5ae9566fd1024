#!/bin/busybox sh
# The first process of a guest. The kernel's command line sets NODE and ADDRESS.
/bin/busybox --install -s /bin
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in watchdog i6300esb e1000; do
	[ ! -e /$module.ko ] || insmod /$module.ko
done
ip link set lo up
ip address add "$ADDRESS/24" dev eth0
ip link set eth0 up

start_agent() {
	/node-lifecycle-agent --kubeconfig=/kubeconfig --node-name="$NODE" --address="$ADDRESS" --watchdog=/dev/watchdog0 &
	agent=$!
}

# This stands for a pod that writes to its volume.
(
	line=0
	while :; do
		echo "line $((line += 1))"
		usleep 200000
	done
) &

stty -echo
echo "booted $(cat /proc/sys/kernel/random/boot_id)"
start_agent
while read -r command; do
	eval "$command"
done
