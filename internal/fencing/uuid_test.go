package fencing

import (
	"slices"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

func TestAUUIDIsTheSameInEverySpelling(t *testing.T) {
	want := parseSystemUUID("11223344-5566-7788-99aa-bbccddeeff00")
	for _, spelling := range []string{
		"11223344-5566-7788-99AA-BBCCDDEEFF00", " 112233445566778899aabbccddeeff00\n",
		"44332211-6655-8877-99aa-bbccddeeff00",
	} {
		if got := parseSystemUUID(spelling); got != want || got.IsZero() {
			t.Errorf("%q is read as %x, want %x", spelling, got, want)
		}
	}
}

func TestAPlaceholderIdentifiesNothing(t *testing.T) {
	for _, text := range []string{
		"", "Not Settable", "00000000-0000-0000-0000-000000000000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF",
		"01010101-0101-0101-0101-010101010101", "03000200-0400-0500-0006-000700080009",
		"00020003-0004-0005-0006-000700080009",
	} {
		if got := parseSystemUUID(text); !got.IsZero() {
			t.Errorf("%q is read as %x", text, got)
		}
	}
}

func TestANodeLearnsWhenItsUUIDIsShared(t *testing.T) {
	const text = "11223344-5566-7788-99aa-bbccddeeff00"
	index := newUUIDIndex()
	index.set("a", text)
	got := index.set("b", text)
	if !slices.Equal(got, []string{"a"}) || index.otherOwner(parseSystemUUID(text), "a") != "b" {
		t.Errorf("a second owner affects %v, want a", got)
	}
	got = index.set("b", "")
	if !slices.Equal(got, []string{"a"}) || index.otherOwner(parseSystemUUID(text), "a") != "" {
		t.Errorf("the second owner's leaving affects %v, want a", got)
	}
}

func TestAGUIDIsFoundInEachByteOrderOfIPMI(t *testing.T) {
	const (
		text     = "11223344-5566-7788-99aa-bbccddeeff00"
		swapped  = "44332211-6655-8877-99aa-bbccddeeff00"
		reversed = "00ffeedd-ccbb-aa99-8877-665544332211"
	)
	index := newUUIDIndex()
	index.set("a", text)
	for order, answer := range map[string]power.Answer{
		"RFC 4122": {UUID: text, ReversedUUID: reversed},
		"SMBIOS":   {UUID: swapped, ReversedUUID: "00ffeedd-ccbb-aa99-7788-556611223344"},
		"IPMI":     {UUID: reversed, ReversedUUID: text},
	} {
		if got := index.likelyReading(answer); parseSystemUUID(got) != parseSystemUUID(text) {
			t.Errorf("%s: got %s", order, got)
		}
	}
	placeholder := power.Answer{
		UUID:         "09000800-0700-0600-0005-000400020003",
		ReversedUUID: "03000200-0400-0500-0006-000700080009",
	}
	if got := index.likelyReading(placeholder); !parseSystemUUID(got).IsZero() {
		t.Errorf("a placeholder is read as %s", got)
	}
}
