package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// unknownTotal is the total of a task whose length is not known beforehand.
const unknownTotal = -1

// A progressBar shows the progress of one task and the remaining time, on a terminal only.
type progressBar struct {
	terminal     *os.File // nil if there is none
	description  string
	widget       *progressbar.ProgressBar
	initialCount int // the work of a previous run, which is excluded from the rate
}

func (j *job) newProgressBar(description string) *progressBar {
	if file, ok := j.stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progressBar{terminal: file, description: description}
	}
	return &progressBar{}
}

func (b *progressBar) update(done, total int) {
	if b.terminal == nil {
		return
	}
	if b.widget == nil {
		b.initialCount = max(done-1, 0)
		b.widget = progressbar.NewOptions(max(total-b.initialCount, unknownTotal),
			progressbar.OptionSetWriter(b.terminal),
			progressbar.OptionSetDescription(fmt.Sprintf("%-20s", b.description)),
			progressbar.OptionSetWidth(30),
			progressbar.OptionSetSpinnerChangeInterval(0), // or the spinner never stops
			progressbar.OptionThrottle(200*time.Millisecond),
			progressbar.OptionShowElapsedTimeOnFinish(),
			progressbar.OptionOnCompletion(func() { fmt.Fprintln(b.terminal) }),
		)
	}
	_ = b.widget.Set(done - b.initialCount) // A failed draw must not stop the run.
}

// close ends the line of a bar that is incomplete.
func (b *progressBar) close() {
	if b.widget != nil && !b.widget.IsFinished() {
		_ = b.widget.Exit()
	}
}
