package pack

import "gonum.org/v1/gonum/floats"

const (
	tolerance = 1e-7
	// pivotsPerRow ends a degenerate cycle. Every basis on the way is feasible, so stopping early is safe.
	pivotsPerRow = 50
)

// simplex minimises cost·x subject to A·x ≥ bounds and x ≥ 0. Unlike gonum's, it
// takes further columns without starting over and gives the duals, which column
// generation needs.
type simplex struct {
	// columns starts with a surplus and a shortfall for each row.
	columns []column
	basis   []int
	inverse [][]float64
	values  []float64
	duals   []float64
	// cells measures the columns, to count the work of pricing them.
	cells int
}

type column struct {
	cost  float64
	cells []cell
}

type cell struct {
	row   int
	value float64
}

// newSimplex starts with every positive bound unmet, at a penalty for each unit.
func newSimplex(bounds []float64, penalty float64) *simplex {
	rows := len(bounds)
	s := &simplex{basis: make([]int, rows), inverse: make([][]float64, rows), values: make([]float64, rows), duals: make([]float64, rows)}
	for row, bound := range bounds {
		s.inverse[row] = make([]float64, rows)
		s.add(column{0, []cell{{row, -1}}})
		if bound > 0 {
			s.add(column{penalty, []cell{{row, 1}}})
			s.basis[row], s.inverse[row][row], s.values[row], s.duals[row] = 2*row+1, 1, bound, penalty
		} else {
			s.add(column{})
			s.basis[row], s.inverse[row][row], s.values[row] = 2*row, -1, -bound
		}
	}
	return s
}

func (s *simplex) add(c column) { s.columns, s.cells = append(s.columns, c), s.cells+len(c.cells)+1 }

// optimise returns the work done, in steps that take about as long as one of the pattern search. It stops once they pass mostSteps.
func (s *simplex) optimise(mostSteps int) (steps int) {
	rows := len(s.basis)
	direction := make([]float64, rows)
	for range pivotsPerRow * rows {
		steps += s.cells / 24
		entering, gain := s.steepest()
		if entering < 0 || steps > mostSteps {
			break
		}
		leaving := -1
		for row := range direction {
			direction[row] = s.columns[entering].dot(s.inverse[row])
			if direction[row] > tolerance && (leaving < 0 || s.values[row]*direction[leaving] < s.values[leaving]*direction[row]) {
				leaving = row
			}
		}
		if leaving < 0 {
			break
		}
		steps += rows * (s.pivot(leaving, direction) + 2*len(s.columns[entering].cells)) / 56
		s.basis[leaving] = entering
		floats.AddScaled(s.duals, -gain, s.inverse[leaving])
	}
	return steps
}

func (s *simplex) steepest() (entering int, gain float64) {
	entering, gain = -1, tolerance/100
	for i, c := range s.columns {
		if g := c.dot(s.duals) - c.cost; g > gain {
			entering, gain = i, g
		}
	}
	return entering, gain
}

// pivot returns how many rows it changed.
func (s *simplex) pivot(leaving int, direction []float64) (changed int) {
	pivotRow := s.inverse[leaving]
	for i := range pivotRow {
		pivotRow[i] /= direction[leaving]
	}
	s.values[leaving] /= direction[leaving]
	for row, factor := range direction {
		if row == leaving || factor == 0 {
			continue
		}
		floats.AddScaled(s.inverse[row], -factor, pivotRow)
		changed++
		s.values[row] = max(s.values[row]-factor*s.values[leaving], 0)
	}
	return changed
}

// solution gives the value of each column that was added, and whether they meet every bound.
func (s *simplex) solution() (values []float64, feasible bool) {
	own := 2 * len(s.basis)
	values = make([]float64, len(s.columns)-own)
	for row, c := range s.basis {
		switch {
		case c >= own:
			values[c-own] = s.values[row]
		case c%2 == 1 && s.values[row] > 1e-4:
			return nil, false
		}
	}
	return values, true
}

func (c column) dot(vector []float64) float64 {
	var sum float64
	for _, cell := range c.cells {
		sum += cell.value * vector[cell.row]
	}
	return sum
}
