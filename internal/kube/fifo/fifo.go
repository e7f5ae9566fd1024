// Package fifo is a first-in, first-out queue for one goroutine. Queues here are empty
// for days and then hold a whole zone's pods, so a Queue gives its memory back when it runs empty.
package fifo

// Queue is a queue of items. The zero value is empty.
type Queue[T any] struct{ items []T }

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) { q.items = append(q.items, item) }

// Front returns the first item. The Queue must not be empty.
func (q *Queue[T]) Front() T { return q.items[0] }

// Pop removes the first item and returns it. The Queue must not be empty.
func (q *Queue[T]) Pop() T {
	item := q.items[0]
	// The array outlives the slot, and must not keep the item alive.
	clear(q.items[:1])
	q.items = q.items[1:]
	if len(q.items) == 0 {
		q.items = nil
	}
	return item
}
