package forecast

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

const (
	minutesPerDay = 24 * 60
	daysKept      = 7
	// levelMinutes is the span over which today's demand is compared with an earlier day's.
	levelMinutes = 15
	minutesKept  = daysKept*minutesPerDay + 2*levelMinutes
	// mostLevelChange bounds how far an earlier day is scaled to match today.
	mostLevelChange = 2.0
)

// history is the mean demand of each minute of the last week.
type history struct {
	// Last is the latest minute, counted from 1970.
	Last int64 `json:"last"`
	// Minutes holds two bytes for each: the upper bits of a float32, or 0 where nothing was measured.
	Minutes []byte `json:"minutes,omitempty"`

	sum, count float64
}

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

func (h *history) record(now time.Time, demand float64) {
	minute := minuteOf(now)
	if gap := minute - h.Last; gap < -minutesPerDay || gap > minutesKept || len(h.Minutes) == 0 {
		*h = history{Last: minute - 1}
	}
	if minute > h.Last {
		added := 2 * int(minute-h.Last)
		h.Minutes = slices.Delete(h.Minutes, 0, max(len(h.Minutes)+added-2*minutesKept, 0))
		h.Minutes, h.Last, h.sum, h.count = append(h.Minutes, make([]byte, added)...), minute, 0, 0
	}
	h.sum, h.count = h.sum+demand, h.count+1
	h.set(minute, h.sum/h.count)
}

func (h *history) slot(minute int64) []byte {
	at := int64(len(h.Minutes)) - 2*(h.Last-minute+1)
	if minute > h.Last || at < 0 {
		return nil
	}
	return h.Minutes[at:]
}

func (h *history) set(minute int64, demand float64) {
	if slot := h.slot(minute); slot != nil {
		binary.BigEndian.PutUint16(slot, max(uint16(math.Float32bits(float32(min(demand, math.MaxFloat32)))>>15), 1))
	}
}

// at is 0 for a minute that was not measured.
func (h *history) at(minute int64) float64 {
	if slot := h.slot(minute); slot != nil {
		// The cap keeps damaged data from reading as NaN.
		return float64(math.Float32frombits(min(uint32(binary.BigEndian.Uint16(slot))<<15, math.Float32bits(math.MaxFloat32))))
	}
	return 0
}

// update changes every measured minute from the given one on.
func (h *history) update(from int64, change func(float64) float64) {
	for minute := max(from, h.Last-minutesKept); minute <= h.Last; minute++ {
		if demand := h.at(minute); demand > 0 {
			h.set(minute, change(demand))
		}
	}
}

// pattern is what earlier days did at this time, scaled to today's level. It is zero if they are not known.
type pattern struct {
	// before is the demand as the horizon began, and peak the highest within it.
	before, peak float64
}

// patterns returns the median of the earlier days, and the day a week ago.
func (h *history) patterns(horizon time.Duration) (daily, weekly pattern) {
	var befores, peaks []float64
	for day := int64(1); day <= daysKept; day++ {
		past := h.pattern(day, int64(math.Ceil(horizon.Minutes())))
		if past.peak > 0 {
			befores, peaks = append(befores, past.before), append(peaks, past.peak)
		}
		weekly = past
	}
	if len(peaks) > 0 {
		slices.Sort(befores)
		slices.Sort(peaks)
		daily = pattern{befores[len(befores)/2], peaks[len(peaks)/2]}
	}
	return daily, weekly
}

func (h *history) pattern(daysAgo, ahead int64) (past pattern) {
	then := h.Last - daysAgo*minutesPerDay
	var levelNow, levelThen float64
	for back := int64(1); back <= levelMinutes; back++ {
		if now, earlier := h.at(h.Last-back), h.at(then-back); now > 0 && earlier > 0 {
			levelNow, levelThen = levelNow+now, levelThen+earlier
		}
	}
	if past.before = h.at(then - 1); past.before == 0 || levelThen == 0 {
		return pattern{}
	}
	for minute := then; minute <= then+min(ahead, minutesPerDay/2); minute++ {
		past.peak = max(past.peak, h.at(minute))
	}
	factor := min(max(levelNow/levelThen, 1/mostLevelChange), mostLevelChange)
	return pattern{factor * past.before, factor * past.peak}
}
