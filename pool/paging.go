package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/linode/linodego"
)

const (
	pageSize = 500
	maxPages = 200
	// maxPasses is how often a list is read afresh when it changes between its pages.
	maxPasses = 3
)

var errListChanged = fmt.Errorf("%w: the list kept changing between its pages", ErrBadReply)

type page[T any] struct {
	items          []T
	pages, results int
	body           []byte
}

// lister reads a paginated collection as one consistent list.
type lister[T any] struct {
	client *Client
	fetch  func(context.Context, *exchange, *linodego.ListOptions) ([]T, error)
	key    func(T) string
	// last, if set, remembers the first page.
	last *atomic.Pointer[page[T]]
}

func (l lister[T]) all(ctx context.Context) (items []T, err error) {
	for range maxPasses {
		if items, err = l.pass(ctx); !errors.Is(err, errListChanged) {
			break
		}
	}
	return items, err
}

func (l lister[T]) pass(ctx context.Context) ([]T, error) {
	first, err := l.page(ctx, 1)
	if err != nil {
		return nil, err
	}
	if first.pages == 1 {
		return first.items, nil
	}
	pages, items := []*page[T]{first}, slices.Clone(first.items)
	for number := 2; number <= first.pages; number++ {
		next, err := l.page(ctx, number)
		if err != nil {
			return nil, err
		}
		if next.results != first.results {
			return nil, errListChanged
		}
		pages, items = append(pages, next), append(items, next.items...)
	}
	if len(items) != first.results || !l.distinct(items) {
		return nil, errListChanged
	}
	// If one item is deleted and another added between two pages, the total stays the same, but
	// an item moves up to a page that was already read. Only reading that page again shows it.
	for i, before := range pages[:len(pages)-1] {
		after, err := l.page(ctx, i+1)
		if err != nil {
			return nil, err
		}
		if !slices.EqualFunc(before.items, after.items, func(a, b T) bool { return l.key(a) == l.key(b) }) {
			return nil, errListChanged
		}
	}
	return items, nil
}

func (l lister[T]) page(ctx context.Context, number int) (*page[T], error) {
	remember := number == 1 && l.last != nil
	result := &page[T]{}
	if remember && l.last.Load() != nil {
		result = l.last.Load()
	}
	err := l.client.call(ctx, paginated, result.body, func(ctx context.Context, x *exchange) error {
		opts := &linodego.ListOptions{PageOptions: &linodego.PageOptions{Page: number}, PageSize: pageSize}
		items, err := l.fetch(ctx, x, opts)
		if err != nil || x.unchanged {
			return err
		}
		fresh := &page[T]{items: items, pages: opts.Pages, results: opts.Results, body: x.body}
		if err := l.check(fresh, number); err != nil {
			return err
		}
		result = fresh
		return nil
	})
	if err != nil {
		return nil, err
	}
	if remember {
		l.last.Store(result)
	}
	return result, nil
}

func (l lister[T]) check(p *page[T], number int) error {
	switch {
	case p.pages < 1 || p.pages > maxPages:
		return fmt.Errorf("a list of %d pages", p.pages)
	case number == 1 && p.pages == 1 && len(p.items) != p.results:
		return fmt.Errorf("a list of %d items holds %d", p.results, len(p.items))
	case !l.distinct(p.items):
		return errors.New("a list holds an item twice")
	}
	return nil
}

func (l lister[T]) distinct(items []T) bool {
	seen := make(map[string]bool, len(items))
	for _, item := range items {
		seen[l.key(item)] = true
	}
	return len(seen) == len(items)
}
