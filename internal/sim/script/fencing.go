package script

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"

func wire(l *line) act {
	names, feeds, uuid := l.nextNodes(), l.count(l.option("feeds", "1")), l.flag("uuid")
	l.script.Config.Settings.HasDevices = true
	return onMachines(names, func(m *sim.Machine) { m.Wire(feeds, uuid) }, nil)
}

func cut(l *line) act {
	names, feeds, boot := l.nextNodes(), l.count(l.option("feeds", "8")), l.duration(l.option("boot", "30s"))
	return onMachines(names, func(m *sim.Machine) { m.Switch(feeds, false, 0) }, func(m *sim.Machine) { m.Switch(feeds, true, boot) })
}

func swap(l *line) act {
	names := l.nextNodes()
	if len(names) != 2 {
		l.fail("want two nodes")
	}
	return final(func(st *stage) { st.Machine(names[0]).SwapPlugs(st.Machine(names[1])) })
}

func deviceTrouble(l *line) act {
	names := l.nextNodes()
	trouble := choose(l, "trouble", l.next("the trouble"), map[string]sim.DeviceTrouble{
		"dark": sim.Dark, "deaf": sim.Deaf, "stuck": sim.Stuck, "starting": sim.Starting,
	})
	return onMachines(names, func(m *sim.Machine) { m.Trouble(trouble) }, func(m *sim.Machine) { m.Trouble(sim.Sound) })
}

func confirmOff(l *line) act { return onMachines(l.nextNodes(), (*sim.Machine).ConfirmOff, nil) }

func attach(l *line) act {
	pod := l.pod(l.next("a pod"))
	return onMachines([]string{pod.node}, func(m *sim.Machine) { m.Attach(pod.Name, true) }, func(m *sim.Machine) { m.Attach(pod.Name, false) })
}
