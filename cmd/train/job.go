package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"text/tabwriter"

	"github.com/alecthomas/kong"

	"github.com/sagd-go/sagd/cmd/train/internal/runs"
	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/workers"
)

// resultFile is written last, so it marks a run as finished.
const resultFile = "result.json"

// A job is one run of a subcommand. Only the root rank writes files.
type job struct {
	sharedFlags
	parsed     *kong.Context
	outputRoot runs.OutputRoot
	directory  runs.Directory
	stderr     io.Writer
	ranks      workers.Group
	comm       *collective.Communicator // of the ranks; nil if there is only one

	// The root rank of a resumable command holds these until the result is written.
	outputLock, resumedLock runs.Lock
}

// A report is a subcommand's result: a struct that embeds [runMetadata].
type report interface {
	// print writes it as text. Tabs separate the columns of a table.
	print(w io.Writer)
	setMetadata(runMetadata)
}

// runMetadata holds the fields that every report has.
type runMetadata struct {
	Out     runs.Directory `json:"out"`
	Seed    uint64         `json:"seed"`
	Version string         `json:"version"`
}

func (m *runMetadata) setMetadata(value runMetadata) { *m = value }

// nullableFloat is a value that JSON encodes as null if it is NaN or infinite.
type nullableFloat float64

func (n nullableFloat) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

func newJob(flags sharedFlags, parsed *kong.Context, ranks workers.Group, stderr io.Writer) *job {
	root, team := runs.OutputRoot{Out: flags.Out, Command: parsed.Selected().Name}, collective.NewCommunicator(ranks)
	return &job{sharedFlags: flags, parsed: parsed, outputRoot: root, stderr: stderr, ranks: ranks, comm: team}
}

// execute creates the output directory, runs the command, and writes its report.
func (j *job) execute(ctx context.Context, c command, stdout io.Writer) error {
	if _, ok := c.(distributedCommand); !ok && j.comm != nil {
		return newUsageError("%s runs in one process: start it without mpirun, which is for mnist, evaluate and em",
			j.outputRoot.Command)
	}
	err := j.setUpOutputDirectory(func() (err error) {
		j.directory, err = j.outputRoot.CreateDirectory()
		return err
	})
	if err != nil {
		return err
	}
	if j.isRoot() {
		defer func() {
			j.resumedLock.Release()
			j.releaseDirectory()
		}()
	}
	r, err := c.run(ctx, j)
	if err = j.comm.PropagateError(err); r == nil || !j.isRoot() || errors.Is(err, context.Canceled) {
		return err
	}
	return errors.Join(err, j.writeReport(r, stdout))
}

// releaseDirectory unlocks the job's directory, and removes it if nothing was written to it.
func (j *job) releaseDirectory() {
	j.outputLock.Release()
	j.outputRoot.RemoveIfEmpty(j.directory)
}

func (j *job) writeReport(r report, stdout io.Writer) error {
	r.setMetadata(runMetadata{Out: j.directory, Seed: j.Seed, Version: getVersion()})
	content, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := j.directory.Write(resultFile, append(content, '\n')); err != nil {
		return err
	}
	if j.JSON {
		if j.Out != "" && j.Out != string(j.directory) {
			j.warnf("%s was not empty, so the results are in %s", j.Out, j.directory)
		}
		return json.NewEncoder(stdout).Encode(r)
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	r.print(table)
	table.Flush()
	_, err = fmt.Fprintf(stdout, "%s\nThe results are in %s\n", &text, j.directory)
	return err
}

// warnf prints a warning to standard error, even if that is not a terminal.
func (j *job) warnf(format string, args ...any) {
	fmt.Fprintf(j.stderr, "train: "+format+"\n", args...)
}

// newRNG returns the random source for simulated data.
func (j *job) newRNG() *rand.Rand { return rand.New(rand.NewPCG(j.Seed, 0)) }

type pngEncoder interface{ PNG() ([]byte, error) }

// writeFigure writes a figure to the named file, unless ctx is cancelled.
func (j *job) writeFigure(ctx context.Context, name string, figure pngEncoder) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	content, err := figure.PNG()
	if err != nil {
		return err
	}
	return j.directory.Write(name, content)
}
