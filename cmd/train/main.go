// Train runs the experiments of Qiu and Wang (2020), and compares stochastic gradient solvers. With no arguments it
// trains a VAE on MNIST and debiases it.
//
// See docs/command.md, or train --help.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/workers"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

const description = `Stochastic approximate gradient descent (SAGD) by the underdamped Langevin algorithm.

Examples:

	train                            # the same as: train mnist
	train mnist --resume
	train sample --count 200
	train evaluate --model runs/mnist-1/refined.safetensors
	train em --data weights.csv --column mass
	train deconvolve --law mixture
	train compare --json`

type cli struct {
	sharedFlags
	Version kong.VersionFlag `help:"Print the version."`

	MNIST      mnistCommand      `cmd:"" default:"withargs" help:"Train a VAE on images and debias it (the default)."`
	Sample     sampleCommand     `cmd:"" help:"Draw images from a saved model."`
	Evaluate   evaluateCommand   `cmd:"" help:"Estimate a saved model's test log-likelihood."`
	EM         emCommand         `cmd:"" help:"Fit a latent Gamma model by automated EM."`
	Deconvolve deconvolveCommand `cmd:"" help:"Estimate the distribution of Z from X = Z + e."`
	Compare    compareCommand    `cmd:"" help:"Compare SGD, SVRG and SAGA on a logistic regression."`
}

// sharedFlags holds the flags of every subcommand.
type sharedFlags struct {
	Data string `name:"data" type:"absolute" placeholder:"PATH" help:"IDX directory; for em and deconvolve, a CSV file."`
	Out  string `type:"path" placeholder:"DIR" help:"Output directory (runs/<command>-<n>). Nothing is overwritten."`
	Seed uint64 `name:"seed" default:"1" help:"Seed of all random numbers."`
	JSON bool   `help:"Print the results as one JSON object."`
}

// A command is a subcommand with its flags.
type command interface {
	// run returns a report together with an error if it has partial results.
	run(ctx context.Context, j *job) (report, error)
}

// A distributedCommand can run on several MPI ranks.
type distributedCommand interface{ supportsMPI() }

// usageError is an error in the command line.
type usageError struct{ error }

// runtimeError marks an error during flag parsing that is not a usageError.
type runtimeError struct{ error }

func newUsageError(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.
	var code int
	err := launch(func(ranks workers.Group) error {
		code = execute(ctx, ranks, os.Args[1:], os.Stdout, os.Stderr)
		return nil
	})
	if err != nil {
		code = reportError(err, os.Stderr)
	}
	os.Exit(code)
}

// execute runs a command line and returns the exit code. The ranks are nil in a single process.
// An error on any rank ends all of them, and only the root rank prints.
func execute(ctx context.Context, ranks workers.Group, args []string, stdout, stderr io.Writer) int {
	team := collective.NewCommunicator(ranks)
	if team.Rank() > 0 {
		stdout, stderr = io.Discard, io.Discard
	}
	var flags cli
	exitRequested := false // by --help or --version
	parser := newParser(&flags, kong.Writers(stdout, stderr), kong.Exit(func(int) { exitRequested = true }))
	parsed, err := parser.Parse(args)
	if exitRequested {
		return 0
	}
	if err != nil && !errors.As(err, new(runtimeError)) {
		err = usageError{err}
	}
	if err = team.PropagateError(err); err == nil {
		selected := parsed.Selected().Target.Addr().Interface().(command)
		err = newJob(flags.sharedFlags, parsed, ranks, stderr).execute(ctx, selected, stdout)
	}
	return reportError(err, stderr)
}

func newParser(flags *cli, options ...kong.Option) *kong.Kong {
	return kong.Must(flags, append(options,
		kong.Name("train"), kong.Description(description), kong.Vars{"version": "train " + getVersion()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.KindMapper(reflect.Uint64, kong.MapperFunc(decodeDecimal)),
		kong.NamedMapper("path", newPathMapper(expandTilde)), kong.NamedMapper("absolute", newPathMapper(resolveAbsolute)),
	)...)
}

// reportError prints an error, if there is one, and returns the exit code.
func reportError(err error, stderr io.Writer) int {
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "train: %v\nSee train --help.\n", err)
		return exitUsage
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, "train: interrupted")
		return exitInterrupted
	}
	fmt.Fprintln(stderr, "train:", err)
	return exitFailure
}

func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
