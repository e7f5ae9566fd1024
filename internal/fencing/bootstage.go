package fencing

import "time"

// followBootStage notices a reboot that nobody announced, which otherwise looks like a hang. The finding lasts until
// the next heartbeat, because a BMC calls the boot over well before the kubelet starts.
func (m *machine) followBootStage() {
	if m.heardSince(m.record.SeenBooting) {
		m.record.SeenBooting = time.Time{}
	}
	for _, d := range m.devices {
		stage := d.answer.BootStage
		if d.saysOn() && m.heardSince(m.asking.asked) {
			// Some BMCs never learn that the boot is over, and report its last stage for ever.
			d.usualStage = stage
		}
		booting := d.saysOn() && stage != "" && stage != d.usualStage && m.missed()
		if booting && m.node.Settings.PowersOff() && m.record.SeenBooting.IsZero() {
			m.record.SeenBooting = m.now()
		}
	}
}
