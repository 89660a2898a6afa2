package service

import (
	"math"
	"math/bits"
)

// generator is the wyrand algorithm. Unlike a rand.Source it is inlined, which
// halves the cost of a request.
type generator uint64

func (g *generator) next() uint64 {
	*g += 0xa0761d6478bd642f
	high, low := bits.Mul64(uint64(*g), uint64(*g)^0xe7037ed1a0b428db)
	return high ^ low
}

const (
	sliceBits = 12
	slices    = 1 << sliceBits
	// The quantile function is too steep for a table in the last slices.
	tabulated = slices - 16
)

// distribution is sampled by cutting it into equally likely slices.
type distribution struct {
	quantile func(p float64) float64
	middles  [tabulated]float32
}

func tabulate(quantile func(p float64) float64) *distribution {
	d := &distribution{quantile: quantile}
	for i := range d.middles {
		d.middles[i] = float32(quantile((float64(i) + 0.5) / slices))
	}
	return d
}

// sample uses the low sliceBits of random to pick a slice.
func (d *distribution) sample(random uint64) float64 {
	if random%slices >= tabulated {
		return d.tail(random)
	}
	return float64(d.middles[random%slices])
}

func (d *distribution) tail(random uint64) float64 {
	fresh := generator(random)
	within := (float64(fresh.next()>>32) + 0.5) / (1 << 32)
	return d.quantile((float64(random%slices) + within) / slices)
}

// exponential is the quantile function of an exponential with a mean of 1.
func exponential(p float64) float64 { return -math.Log1p(-p) }

// lognormal is the quantile function of a lognormal whose mean and standard deviation are 1.
func lognormal(p float64) float64 { return lognormalWith(math.Ln2, p) }

// narrowLognormal is the quantile function of a lognormal with a mean of 1 and a standard deviation of 0.3.
func narrowLognormal(p float64) float64 { return lognormalWith(math.Log(1+0.3*0.3), p) }

// lognormalWith takes the variance of the logarithm.
func lognormalWith(variance, p float64) float64 {
	return math.Exp(math.Sqrt(2*variance)*math.Erfinv(2*p-1) - variance/2)
}
