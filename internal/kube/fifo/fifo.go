// Package fifo is a queue that gives its memory back when it runs empty.
package fifo

// Queue is empty as its zero value.
type Queue[T any] struct{ items []T }

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) { q.items = append(q.items, item) }

// Front returns the first item.
func (q *Queue[T]) Front() T { return q.items[0] }

// Pop takes the first item out.
func (q *Queue[T]) Pop() T {
	item := q.items[0]
	clear(q.items[:1])
	if q.items = q.items[1:]; len(q.items) == 0 {
		q.items = nil
	}
	return item
}
