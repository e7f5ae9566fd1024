package observer

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

var (
	observing   = Policy{Fencing: Observe}
	poweringOff = Policy{Fencing: PowerOff}
)

// losePower switches node a off behind the controller's back.
func (c *cluster) losePower() {
	c.silent.Insert("a")
	c.Power("a", false, c.time)
	c.wait(2)
}

// regainPower starts node a again, which reports that it is not Ready yet.
func (c *cluster) regainPower() {
	c.Power("a", true, c.time)
	c.silent.Delete("a")
	c.wait(1)
	c.setReady("a", corev1.ConditionFalse)
}

func (c *cluster) release() {
	c.setReady("a", corev1.ConditionUnknown)
	c.setTaints("a", outOfService)
}

func (c *cluster) forcePod(pod *corev1.Pod) { c.Observe(pod, true, c.time) }

// switchOffAfter switches node a off after a silence of so many seconds.
func (c *cluster) switchOffAfter(seconds int) {
	c.silent.Insert("a")
	c.wait(seconds)
	c.Switched("a", false, c.time)
}

var powerHistories = []history{
	{"release a silent node that has power", ReleasedWithPower, func(c *cluster, wrong bool) {
		c.follow(observing, "a")
		c.lose("a")
		if !wrong {
			c.losePower()
		}
		c.release()
	}},
	{"force a pod of a machine that has power", PodForced, func(c *cluster, wrong bool) {
		c.follow(observing, "a", "b")
		c.losePower()
		c.forcePod(c.addPod(pick(wrong, "b", "a")))
	}},
	{"force a pod without fencing", PodForced, func(c *cluster, wrong bool) {
		c.follow(pick(wrong, Policy{}, observing), "a")
		c.losePower()
		c.forcePod(c.addPod("a"))
	}},
	{"force a mirror pod", PodForced, func(c *cluster, wrong bool) {
		c.follow(observing, "a")
		c.losePower()
		c.forcePod(c.addPod("a", pick(wrong, mirrored, ownedBy("StatefulSet"))))
	}},
	{"return a silent node to service", ReturnedEarly, func(c *cluster, wrong bool) {
		c.follow(observing, "a")
		c.losePower()
		c.release()
		if !wrong {
			c.regainPower()
		}
		c.setTaints("a")
	}},
	{"return a node to service that is not empty", ReturnedEarly, func(c *cluster, wrong bool) {
		c.addPod("a", pick(wrong, ownedBy("StatefulSet"), mirrored))
		c.follow(observing, "a")
		c.losePower()
		c.release()
		c.regainPower()
		c.setTaints("a")
	}},
	{"switch off in the mode Observe", WronglySwitched, func(c *cluster, wrong bool) {
		c.follow(pick(wrong, observing, poweringOff), "a")
		c.switchOffAfter(6)
	}},
	{"switch off inside the grace period", WronglySwitched, func(c *cluster, wrong bool) {
		c.follow(poweringOff, "a")
		c.switchOffAfter(pick(wrong, 5, 6))
	}},
	{"switch off before three renewals are missed", WronglySwitched, func(c *cluster, wrong bool) {
		c.follow(Policy{Fencing: PowerOff, Grace: time.Second}, "a")
		c.switchOffAfter(pick(wrong, 2, 3))
	}},
	{"switch off twice in an hour", WronglySwitched, func(c *cluster, wrong bool) {
		c.follow(poweringOff, "a")
		c.switchOffAfter(6)
		c.switchOffAfter(pick(wrong, 3599, 3600))
	}},
	{"switch off one of many silent nodes", WronglySwitched, func(c *cluster, wrong bool) {
		c.follow(poweringOff, "a")
		c.silent.Insert("b", pick(wrong, "c", "b"))
		c.switchOffAfter(6)
	}},
	{"switch on what somebody else switched off", WronglySwitched, func(c *cluster, wrong bool) {
		c.follow(poweringOff, "a")
		if !wrong {
			c.switchOffAfter(6)
		}
		c.Switched("a", true, c.time)
	}},
}
