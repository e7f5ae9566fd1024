package fencing

import (
	"bytes"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// placeholderUUIDs are what firmware reports when its maker has not filled in a UUID.
var placeholderUUIDs = []uuid.UUID{
	uuid.MustParse("03000200-0400-0500-0006-000700080009"),
	uuid.MustParse("03020100-0504-0706-0809-0a0b0c0d0e0f"),
	uuid.MustParse("10000000-0000-8000-0040-000000000000"),
	uuid.MustParse("12345678-1234-5678-90ab-cddeefaabbcc"),
	uuid.MustParse("4c4c4544-0000-1020-8020-80c04f202020"),
	uuid.MustParse("4c4c4544-0000-2010-8020-80c04f202020"),
}

// systemUUID is a machine's UUID, in one spelling and one byte order. The zero value identifies nothing.
type systemUUID uuid.UUID

// parseSystemUUID returns the zero value for a placeholder, and for anything that is no UUID.
func parseSystemUUID(text string) systemUUID {
	id, err := uuid.Parse(strings.TrimSpace(text))
	if err != nil || bytes.Count(id[:], id[:1]) == len(id) {
		return systemUUID{}
	}
	// Firmware disagrees on the byte order of the first three groups.
	swapped := id
	slices.Reverse(swapped[:4])
	slices.Reverse(swapped[4:6])
	slices.Reverse(swapped[6:8])
	if slices.Contains(placeholderUUIDs, id) || slices.Contains(placeholderUUIDs, swapped) {
		return systemUUID{}
	}
	if bytes.Compare(swapped[:], id[:]) < 0 {
		return systemUUID(swapped)
	}
	return systemUUID(id)
}

// IsZero reports whether the UUID identifies nothing.
func (u systemUUID) IsZero() bool { return u == systemUUID{} }

// String returns "" for the zero value.
func (u systemUUID) String() string {
	if u.IsZero() {
		return ""
	}
	return uuid.UUID(u).String()
}

// uuidIndex knows which nodes report which UUID.
type uuidIndex struct {
	byNode map[string]systemUUID
	owners map[systemUUID][]string
}

func newUUIDIndex() uuidIndex {
	return uuidIndex{byNode: map[string]systemUUID{}, owners: map[systemUUID][]string{}}
}

// set takes in a node's UUID, and returns the other nodes that have begun or ceased to share theirs.
func (x uuidIndex) set(node, text string) (affected []string) {
	old, id := x.byNode[node], parseSystemUUID(text)
	if old == id {
		return nil
	}
	delete(x.byNode, node)
	if !old.IsZero() {
		x.owners[old] = slices.DeleteFunc(x.owners[old], func(name string) bool { return name == node })
		switch len(x.owners[old]) {
		case 0:
			delete(x.owners, old)
		case 1:
			affected = append(affected, x.owners[old][0])
		}
	}
	if !id.IsZero() {
		if len(x.owners[id]) == 1 {
			affected = append(affected, x.owners[id][0])
		}
		x.byNode[node] = id
		x.owners[id] = append(x.owners[id], node)
	}
	return affected
}

// otherOwner returns a node other than the given one that reports a UUID; "" if there is none.
func (x uuidIndex) otherOwner(id systemUUID, node string) string {
	for _, owner := range x.owners[id] {
		if owner != node {
			return owner
		}
	}
	return ""
}

// likelyReading returns an answer's UUID, read from the end at which it is a placeholder or some node's.
func (x uuidIndex) likelyReading(answer power.Answer) string {
	if answer.ReversedUUID == "" || len(x.owners[parseSystemUUID(answer.UUID)]) > 0 {
		return answer.UUID
	}
	reversed := parseSystemUUID(answer.ReversedUUID)
	if reversed.IsZero() || len(x.owners[reversed]) > 0 {
		return answer.ReversedUUID
	}
	return answer.UUID
}
