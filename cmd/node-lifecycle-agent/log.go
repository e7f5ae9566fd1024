package main

import (
	"io"
	"slices"
	"time"
)

// lossyWriter never blocks. A full disk or a stuck container runtime must cost lines of the log, and not the machine.
type lossyWriter struct{ lines chan []byte }

func newLossyWriter(out io.Writer) lossyWriter {
	w := lossyWriter{lines: make(chan []byte, 100)}
	go func() {
		for line := range w.lines {
			_, _ = out.Write(line) // There is nowhere to tell of a failure.
		}
	}()
	return w
}

func (w lossyWriter) Write(line []byte) (int, error) {
	select {
	case w.lines <- slices.Clone(line):
	default:
	}
	return len(line), nil
}

// flush gives the last lines a moment to get out.
func (w lossyWriter) flush() {
	// Once this empty line is taken, all before it are written.
	_, _ = w.Write(nil)
	for giveUp := time.Now().Add(time.Second); len(w.lines) > 0 && time.Now().Before(giveUp); {
		time.Sleep(time.Millisecond)
	}
}
