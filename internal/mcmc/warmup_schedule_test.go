package mcmc

import (
	"slices"
	"testing"
)

func listWindows(stepCount int, potentialFalls bool) (windows []window) {
	for w := scheduleWindow(window{}, true, stepCount); w.length > 0; w = scheduleWindow(w, potentialFalls, stepCount) {
		windows = append(windows, w)
	}
	return windows
}

func TestWindowsGrowOnceThePotentialStopsFalling(t *testing.T) {
	expected := []window{{0, 8, true}, {8, 10, true}, {18, 12, true}, {30, 15, false}, {45, 18, false}, {63, 37, false}}
	if actual := listWindows(100, false); !slices.Equal(actual, expected) {
		t.Errorf("the windows are %v, expected %v", actual, expected)
	}
	expected = []window{{0, 8, true}, {8, 8, true}, {16, 8, true}, {24, 16, false}}
	if actual := listWindows(40, true); !slices.Equal(actual, expected) {
		t.Errorf("while V falls, the windows are %v, expected %v", actual, expected)
	}
}

func TestWindowsCoverEveryStepOnce(t *testing.T) {
	for stepCount := range 300 {
		for _, potentialFalls := range []bool{false, true} {
			end := 0
			for _, w := range listWindows(stepCount, potentialFalls) {
				if w.start != end {
					t.Fatalf("of %d steps, a window starts at %d, expected %d", stepCount, w.start, end)
				}
				end += w.length
			}
			if end != stepCount {
				t.Errorf("the windows end at %d, expected %d", end, stepCount)
			}
		}
	}
}
