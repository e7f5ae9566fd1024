package kube

// Note is one of the annotations in which we keep, on a Node, what the next leader must know.
type Note uint8

// The notes. Their names and values are a stored format.
const (
	// Swapped is when one lifecycle NoExecute taint last replaced the other.
	Swapped Note = iota
	// Trusted and Miswired each list fence devices, by the hashes of their entries.
	Trusted
	Miswired
	// PowerOff is the stage of our latest power-off, and when it began.
	PowerOff
	// Released is the time of the out-of-service taint that is ours.
	Released
	// ConfirmedOff is an operator's word that the machine is off.
	ConfirmedOff
	NoteCount
)

var annotations = [NoteCount]string{
	Swapped:      "node-lifecycle-manager.io/taint-swapped-at",
	Trusted:      "node-lifecycle-manager.io/trusted-devices",
	Miswired:     "node-lifecycle-manager.io/miswired-devices",
	PowerOff:     "node-lifecycle-manager.io/power-off",
	Released:     "node-lifecycle-manager.io/out-of-service-at",
	ConfirmedOff: "node-lifecycle-manager.io/confirmed-off",
}

// Annotation returns the note's key.
func (n Note) Annotation() string { return annotations[n] }

// Notes has the value of each; "" for one that is not there.
type Notes [NoteCount]string

// NotesOf picks them from a Node's annotations.
func NotesOf(all map[string]string) (notes Notes) {
	for note, key := range annotations {
		notes[note] = all[key]
	}
	return notes
}
