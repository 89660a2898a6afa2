package trace

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Shape names a kind of generated load. Each starts at midnight on a Monday.
type Shape string

// The shapes.
const (
	// Flat is a level load.
	Flat Shape = "flat"
	// Daily is a smooth wave with a midday and an evening peak.
	Daily Shape = "daily"
	// Timetable steps up and down at the same minutes of each weekday.
	Timetable Shape = "timetable"
	// Bursts is a mild wave with short surges at random times.
	Bursts Shape = "bursts"
)

const minutesPerDay = 24 * 60

// Generate returns a shape of at least the given length, under slow noise that the seed picks.
func Generate(shape Shape, length time.Duration, seed uint64) (Trace, error) {
	random := rand.New(rand.NewPCG(seed, 2))
	var level func(minute int) float64
	switch shape {
	case Flat:
		level = func(int) float64 { return 1 }
	case Daily:
		level = func(minute int) float64 { return dailyWave(hourOf(minute)) }
	case Timetable:
		level = timetable
	case Bursts:
		level = bursts(random)
	default:
		return Trace{}, fmt.Errorf("unknown shape %q: give %s, %s, %s or %s", shape, Daily, Timetable, Bursts, Flat)
	}
	return withNoise("the "+string(shape)+" shape", int(length/time.Minute)+2, random, level), nil
}

// Generated returns two made-up days, always the same: the daily wave, slow noise, and one surge a day.
func Generated() Trace {
	return withNoise("the built-in generated trace", 2*minutesPerDay, rand.New(rand.NewPCG(1, 2)), func(minute int) float64 {
		surgeHour := 10 + 6*float64(minute/minutesPerDay)
		return dailyWave(hourOf(minute)) + 0.3*bump(hourOf(minute), surgeHour, 0.3)
	})
}

// withNoise calls level for each minute in turn.
func withNoise(name string, minutes int, random *rand.Rand, level func(minute int) float64) Trace {
	t := Trace{Name: name}
	var noise float64
	for minute := range minutes {
		noise = 0.95*noise + 0.012*random.NormFloat64()
		t.seconds = append(t.seconds, float64(60*minute))
		t.rates = append(t.rates, level(minute)*math.Exp(noise))
	}
	return t
}

func hourOf(minute int) float64 { return float64(minute%minutesPerDay) / 60 }

func dailyWave(hour float64) float64 { return 0.12 + 0.5*bump(hour, 12.5, 3) + 0.75*bump(hour, 20, 2) }

// bump is a bell curve of height 1 on a 24-hour clock.
func bump(hour, centre, width float64) float64 {
	distance := math.Remainder(hour-centre, 24) / width
	return math.Exp(-distance * distance / 2)
}

func timetable(minute int) float64 {
	weekend := minute/minutesPerDay%7 >= 5
	switch hour := hourOf(minute); {
	case weekend || hour < 8 || hour >= 17.5:
		return 0.15
	case hour >= 12 && hour < 13:
		return 0.5
	}
	return 1
}

// bursts starts a surge about every three hours. It climbs for three minutes to between
// 1.5 and 2.5 times the load, and then fades over about ten.
func bursts(random *rand.Rand) func(minute int) float64 {
	var surge, climb float64
	var climbing int
	return func(minute int) float64 {
		if climbing == 0 && random.IntN(180) == 0 {
			climbing, climb = 3, (0.5+random.Float64())/3
		}
		if climbing > 0 {
			climbing--
			surge += climb
		} else {
			surge *= 0.9
		}
		return (0.6 + 0.4*bump(hourOf(minute), 15, 5)) * (1 + surge)
	}
}
