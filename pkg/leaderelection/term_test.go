package leaderelection

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTermTransitions(t *testing.T) {
	renew := func(t *term) { t.extend(time.Now().Add(10 * time.Second)) }
	renewTooLate := func(t *term) { t.extend(time.Now()) }
	wait6s := func(*term) { time.Sleep(6 * time.Second) }
	end := (*term).end
	tests := []struct {
		name   string
		events []func(*term)
		want   termState
	}{
		{"the first write begins it", []func(*term){renew}, running},
		{"a late answer does not", []func(*term){renewTooLate}, notBegun},
		{"a standby that sees another holder can still lead", []func(*term){end, renew}, running},
		{"a renewal extends it", []func(*term){renew, wait6s, renew, wait6s}, running},
		{"it ends without one", []func(*term){renew, wait6s, wait6s}, over},
		{"it never begins again", []func(*term){renew, end, renew}, over},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				term := newTerm()
				for _, event := range test.events {
					event(term)
				}
				holds := term.holds()
				if term.state != test.want || holds != (test.want == running) {
					t.Errorf("the state is %d and holds is %t, want the state %d", term.state, holds, test.want)
				}
			})
		})
	}
}
