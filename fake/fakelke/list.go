package fakelke

import "strconv"

const maxPageSize = 500

type pageJSON[T any] struct {
	Page    int `json:"page"`
	Pages   int `json:"pages"`
	Results int `json:"results"`
	Data    []T `json:"data"`
}

// list answers with one page of the items that pass the request's X-Filter, which may name the filterable fields.
func list[T any](req apiRequest, largestPage int, items []T, filterable ...string) response {
	number := func(name string, fallback int) int {
		if !req.query.Has(name) {
			return fallback
		}
		n, _ := strconv.ParseInt(req.query.Get(name), 10, 32) // 0 is refused below.
		return int(n)
	}
	page, size := number("page", 1), number("page_size", 100)
	if page < 1 {
		return *invalid("page", "Must be 1 or greater")
	}
	if size < 25 || size > maxPageSize {
		return *invalid("page_size", "Must be 25-500")
	}
	items, err := applyFilter(req.filter, filterable, items)
	if err != nil {
		return *invalid("X-Filter", "%s", err)
	}
	size = min(size, largestPage)
	return success(pageJSON[T]{
		Page: page, Pages: max((len(items)+size-1)/size, 1), Results: len(items),
		Data: items[min((page-1)*size, len(items)):min(page*size, len(items))],
	})
}
