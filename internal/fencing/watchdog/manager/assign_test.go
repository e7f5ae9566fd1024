package manager

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// membersIn returns so many members in each of some zones. A name begins with its zone's letter.
func membersIn(sizes ...int) []Member {
	var members []Member
	for zone, size := range sizes {
		for i := range size {
			m := Member{Zone: string(rune('a' + zone)), Heard: true, Wish: watchdog.Assignment{ResetAfter: time.Minute}}
			m.Record.Node = fmt.Sprint(m.Zone, i)
			members = append(members, m)
		}
	}
	return members
}

// apply stores the orders, and returns how many members have got other witnesses.
func apply(members []Member) (changed int) {
	for i, orders := range Assign(members) {
		if !orders.Assignment.Equal(members[i].Record.Assignment) {
			changed++
		}
		members[i].Record.Orders = orders
	}
	return changed
}

func zonesOf(m Member) (zones string) {
	for _, name := range m.Record.Assignment.Witnesses {
		zones += name[:1]
	}
	return zones
}

func TestWitnessesAreSpread(t *testing.T) {
	for _, c := range []struct {
		sizes []int
		// first has the zones of the first member's witnesses, and busiest is the most wards that any agent has.
		first   string
		busiest int
	}{
		{[]int{2}, "", 0},
		{[]int{3}, "aa", 2},
		{[]int{2, 1, 1}, "bc", 3},
		{[]int{5}, "aaaa", 4},
		{[]int{100}, "aaaa", 5},
		{[]int{100, 100, 100}, "bbcc", 4},
		{[]int{100, 1}, "aaab", mostWards},
	} {
		members := membersIn(c.sizes...)
		apply(members)
		wards, busiest := map[string]int{}, 0
		for _, m := range members {
			for _, name := range m.Record.Assignment.Witnesses {
				wards[name]++
				busiest = max(busiest, wards[name])
			}
		}
		if zones := zonesOf(members[0]); zones != c.first || busiest > c.busiest {
			t.Errorf("zones of %v: witnesses in %q, want %q; an agent has %d wards, want %d",
				c.sizes, zones, c.first, busiest, c.busiest)
		}
		if changed := apply(members); changed > 0 {
			t.Errorf("zones of %v: a second pass changed %d assignments", c.sizes, changed)
		}
	}
}

func TestOnlyTheWardsOfALostWitnessChange(t *testing.T) {
	members := membersIn(10, 10, 10)
	apply(members)
	members[0].Heard = false
	if changed := apply(members); changed != 4 {
		t.Errorf("%d assignments changed, want 4", changed)
	}
}

func TestAZoneThatReturnsIsUsedAgain(t *testing.T) {
	members := membersIn(10, 10, 10)
	for _, want := range []string{"bbbb", "bbcc"} {
		for i := range members[20:] {
			members[20+i].Heard = want == "bbcc"
		}
		apply(members)
		if zones := zonesOf(members[0]); zones != want {
			t.Errorf("witnesses in %q, want %q", zones, want)
		}
	}
}

func TestAnEpochKeepsItsReaders(t *testing.T) {
	members := membersIn(50)
	members[0].Wish = watchdog.Assignment{}
	members[0].Record.State.Witnesses = []string{"a48", "a49"}
	apply(members)
	if !slices.Contains(members[0].Record.Readers, watchdog.ReaderID("a49")) {
		t.Error("a witness of the present epoch could not see its revocation")
	}
}
