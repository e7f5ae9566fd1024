package manager

import (
	"cmp"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

const (
	// mostWards keeps the agents of a small zone from witnessing all of a large one.
	mostWards = 16
	// spareReaders is how many needless readers a record may have before they are worth a write.
	spareReaders = 8
)

// Member is one agent, and what the manager wants of it.
type Member struct {
	Record watchdog.Record
	Zone   string
	// Heard says that its Node exists, and that its kubelet is not late.
	Heard bool
	// Wish has all of its assignment but the witnesses. With no ResetAfter it gets none.
	Wish watchdog.Assignment
}

func (m Member) canWitness() bool { return m.Heard && !m.Record.State.Stopped && !m.Record.Revoked() }

// Assign returns the orders that each member's record should have. It changes as few witnesses as it can,
// because each change has an agent disarm for a moment.
func Assign(members []Member) []watchdog.Orders {
	pool := newPool(members)
	orders := make([]watchdog.Orders, len(members))
	for i, m := range members {
		assignment := m.Wish
		current := m.Record.Assignment.Witnesses
		switch {
		case assignment.ResetAfter == 0:
		case m.canWitness():
			assignment.Witnesses = pool.choose(m)
		default:
			// It is in no state to take up others.
			assignment.Witnesses = current
		}
		pool.move(current, assignment.Witnesses)
		orders[i].Assignment = assignment
		if m.Record.Revoked() {
			orders[i].Revocation = m.Record.Revocation
		}
	}
	addReaders(members, orders)
	return orders
}

// Differ reports whether a record must be written in order to have some orders.
func Differ(record watchdog.Record, orders watchdog.Orders) bool {
	lacks := func(reader string) bool { return !slices.Contains(record.Readers, reader) }
	return !record.Assignment.Equal(orders.Assignment) || record.Revocation != orders.Revocation ||
		slices.ContainsFunc(orders.Readers, lacks) || len(record.Readers) > len(orders.Readers)+spareReaders
}

// addReaders lets each agent read its own record, and those of its witnesses and wards. An epoch keeps its
// witnesses when the assignment changes, so both count.
func addReaders(members []Member, orders []watchdog.Orders) {
	index := map[string]int{}
	ids := make([]string, len(members))
	for i, m := range members {
		index[m.Record.Node] = i
		ids[i] = watchdog.ReaderID(m.Record.Node)
		orders[i].Readers = []string{ids[i]}
	}
	for ward, m := range members {
		for _, name := range slices.Concat(orders[ward].Assignment.Witnesses, m.Record.State.Witnesses) {
			if witness, exists := index[name]; exists {
				orders[ward].Readers = append(orders[ward].Readers, ids[witness])
				orders[witness].Readers = append(orders[witness].Readers, ids[ward])
			}
		}
	}
	for i := range orders {
		slices.Sort(orders[i].Readers)
		orders[i].Readers = slices.Compact(orders[i].Readers)
	}
}

// candidate is an agent that can be a witness.
type candidate struct {
	name, zone string
	wards      int
}

func byLoad(a, b *candidate) int {
	return cmp.Or(cmp.Compare(a.wards, b.wards), strings.Compare(a.name, b.name))
}

// pool is all candidates.
type pool struct {
	byName map[string]*candidate
	// byZone has each zone's candidates, those with the fewest wards first.
	byZone map[string][]*candidate
}

func newPool(members []Member) *pool {
	p := &pool{byName: map[string]*candidate{}, byZone: map[string][]*candidate{}}
	for _, m := range members {
		if m.canWitness() {
			c := &candidate{name: m.Record.Node, zone: m.Zone}
			p.byName[c.name] = c
			p.byZone[c.zone] = append(p.byZone[c.zone], c)
		}
	}
	for _, m := range members {
		for _, name := range m.Record.Assignment.Witnesses {
			if c := p.byName[name]; c != nil {
				c.wards++
			}
		}
	}
	for _, zone := range p.byZone {
		slices.SortFunc(zone, byLoad)
	}
	return p
}

// move takes in that a ward's witnesses have changed.
func (p *pool) move(from, to []string) {
	if slices.Equal(from, to) {
		return
	}
	for _, name := range from {
		p.addWards(name, -1)
	}
	for _, name := range to {
		p.addWards(name, 1)
	}
}

func (p *pool) addWards(name string, count int) {
	c := p.byName[name]
	if c == nil {
		return
	}
	zone := p.byZone[c.zone]
	i, _ := slices.BinarySearchFunc(zone, c, byLoad)
	zone = slices.Delete(zone, i, i+1)
	c.wards += count
	i, _ = slices.BinarySearchFunc(zone, c, byLoad)
	p.byZone[c.zone] = slices.Insert(zone, i, c)
}

// choose returns four witnesses for a ward, or two, or none.
func (p *pool) choose(ward Member) []string {
	barred := []string{ward.Record.Node}
	for _, name := range ward.Record.State.Unreachable {
		if p.byName[name] != nil && !slices.Contains(barred, name) {
			barred = append(barred, name)
		}
	}
	if len(p.byName)-len(barred) < 2 || len(barred) > watchdog.MostUnreachable {
		// Others would be no better. It goes on asking these, and arms when they answer.
		barred = barred[:1]
	}
	count := min(len(p.byName)-len(barred), watchdog.MostWitnesses) / 2 * 2

	var chosen []string
	inZone := map[string]int{}
	for range count {
		best := p.best(ward, barred, inZone)
		chosen = append(chosen, best.name)
		barred = append(barred, best.name)
		inZone[best.zone]++
	}
	slices.Sort(chosen)
	return chosen
}

// best returns a ward's next witness. inZone counts those that it has so far.
func (p *pool) best(ward Member, barred []string, inZone map[string]int) *candidate {
	current := ward.Record.Assignment.Witnesses
	// A lower rank is better, and earlier places count more.
	rank := func(c *candidate) []int {
		isNew := oneIf(!slices.Contains(current, c.name))
		return []int{oneIf(c.wards+isNew > mostWards), oneIf(c.zone == ward.Zone), inZone[c.zone], isNew}
	}
	var best *candidate
	consider := func(c *candidate) {
		if best == nil || cmp.Or(slices.Compare(rank(c), rank(best)), byLoad(c, best)) < 0 {
			best = c
		}
	}
	isFree := func(c *candidate) bool { return c != nil && !slices.Contains(barred, c.name) }
	for _, name := range current {
		if c := p.byName[name]; isFree(c) {
			consider(c)
		}
	}
	for _, zone := range p.byZone {
		if i := slices.IndexFunc(zone, isFree); i >= 0 {
			consider(zone[i])
		}
	}
	return best
}

func oneIf(is bool) int {
	if is {
		return 1
	}
	return 0
}
