package action

import "testing"

// unlogged has the changes that need no log line, each with the reason.
var unlogged = map[Kind]string{
	SetDisruptionTarget: "it only announces a deletion, which has a line",
}

func TestEveryChangeHasItsLogLinesOrAReasonNotTo(t *testing.T) {
	for _, kind := range Kinds() {
		traits := kind.Traits()
		want := kind.IsChange() && unlogged[kind] == ""
		if (traits.Did != "") != want || (traits.Would != "") != want {
			t.Errorf("%s has Did %q and Would %q: a change needs both or a reason in unlogged, and other kinds neither",
				kind, traits.Did, traits.Would)
		}
	}
}

func TestEveryClassHasANameOfItsOwnAndSlots(t *testing.T) {
	taken := map[string]bool{"": true}
	for class := range ClassCount {
		if taken[class.String()] || class.Slots() <= 0 {
			t.Errorf("class %d has the name %q and %d slots", class, class, class.Slots())
		}
		taken[class.String()] = true
	}
}
