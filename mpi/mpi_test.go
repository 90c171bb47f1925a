//go:build mpi

package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/internal/collective"
	"github.com/sagd-go/sagd/internal/mpitest"
	"github.com/sagd-go/sagd/mpi"
	"github.com/sagd-go/sagd/solvers"
	"github.com/sagd-go/sagd/vae"
	"github.com/sagd-go/sagd/workers"
)

// rankVariable makes the test binary run the program that its first argument names.
const rankVariable = "SAGD_TEST_AS_RANK"

var programs = map[string]func(workers.Group) error{
	"sums": checkSums, "gather": checkGather, "gradient": printGradient, "fail": failOnOneRank,
	"em": timeEM, "threads": printThreadCount,
	"refine": timeRefinement(vae.SAGD{}), "refine-long": timeRefinement(vae.SAGD{Steps: 20}),
}

func TestMain(m *testing.M) {
	if os.Getenv(rankVariable) == "" {
		os.Exit(m.Run())
	}
	fit := programs[os.Args[1]]
	if err := mpi.Run(fit); err != nil {
		log.Fatal(err)
	}
}

func runJob(t testing.TB, ranks int, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := mpitest.Command(t, rankVariable, mpitest.Ranks(ranks, args...))
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%d ranks: %v\n%s%s", ranks, err, out, &stderr)
	}
	return string(out)
}

// checkSums all-reduces long and short slices, each from a new goroutine.
func checkSums(g workers.Group) error {
	for _, n := range []int{0, 1, 1 << 20, 1<<20 + 3} {
		x32, x64, done := make([]float32, n), make([]float64, n), make(chan error)
		for i := range n {
			x32[i], x64[i] = float32(i+g.Rank()), float64(i-g.Rank())
		}
		go func() { done <- errors.Join(g.Sum32(x32), g.Sum64(x64)) }()
		if err := <-done; err != nil {
			return err
		}
		for i := range n {
			if x32[i] != float32(3*i+3) || x64[i] != float64(3*i-3) {
				return fmt.Errorf("element %d of %d has the sums %v and %v", i, n, x32[i], x64[i])
			}
		}
	}
	fmt.Print(g.Rank())
	return nil
}

func TestMPISums(t *testing.T) {
	if out := runJob(t, 3, "sums"); len(out) != 3 || strings.Count(out, "2") != 1 {
		t.Errorf("the ranks that finished are %q", out)
	}
}

// checkGather gathers segments that are empty, end on a boundary of the 4 MiB chunks, and span several chunks.
func checkGather(g workers.Group) error {
	const chunkBytes = 4 << 20
	gatherer := g.(interface{ AllGather([]byte, []int) error })
	for _, offsets := range [][]int{
		{0, 0, 0, 0}, {0, 3, 3, 8}, {0, chunkBytes, chunkBytes + 1, 2 * chunkBytes},
		{0, 5, 2*chunkBytes + 7, 2*chunkBytes + 7},
	} {
		expected, data := make([]byte, offsets[3]), make([]byte, offsets[3])
		_, _ = rand.NewChaCha8([32]byte{}).Read(expected)
		from, to := offsets[g.Rank()], offsets[g.Rank()+1]
		copy(data[from:to], expected[from:to])
		if err := gatherer.AllGather(data, offsets); err != nil || !bytes.Equal(data, expected) {
			return errors.Join(err, fmt.Errorf("offsets %v: rank %d gathered incorrect data", offsets, g.Rank()))
		}
	}
	ranks, err := collective.AllGather(collective.NewCommunicator(g), g.Rank())
	fmt.Println(slices.Equal(ranks, []int{0, 1, 2}))
	return err
}

func TestMPIGather(t *testing.T) {
	if out := runJob(t, 3, "gather"); strings.Count(out, "true") != 3 {
		t.Errorf("output = %q, expected true from 3 ranks", out)
	}
}

const pointCount = 101

func getPoint(i int) (x, y float64) { return math.Sin(float64(i)), float64(i) / pointCount }

// printGradient takes a step of 1 from w = 0.5 along the full gradient of the mean of (wx − y)², and prints the
// gradient.
func printGradient(g workers.Group) error {
	from, to := workers.Shard(g, pointCount)
	var rows []float64
	for i := from; i < to; i++ {
		x, y := getPoint(i)
		rows = append(rows, x, y)
	}
	graph, value := gorgonia.NewGraph(), []float64{0.5}
	w, row := ops.Input(graph, "w", value), ops.Zeros(graph, "row", tensor.Float64, 1, 2)
	solver, err := solvers.NewSVRG(solvers.Problem{
		Cost:   ops.Mean(ops.Square(ops.Sub(ops.Mul(w, ops.Slice(row, 1, 0, 1)), ops.Slice(row, 1, 1, 2)))),
		Params: gorgonia.Nodes{w},
		Data:   []solvers.Feed{{Input: row, Examples: tensor.New(tensor.WithShape(to-from, 2), tensor.WithBacking(rows))}},
	}, &solvers.SVRGSettings{Settings: solvers.Settings{StepSize: solvers.Constant(1), Workers: g}})
	if err != nil {
		return err
	}
	if _, err = solver.Run(context.Background(), 1); g.Rank() == g.Size()-1 {
		fmt.Println(0.5 - value[0])
	}
	return err
}

func TestMPIComputesFullGradient(t *testing.T) {
	var actual, expected float64
	for i := range pointCount {
		x, y := getPoint(i)
		expected += 2 * (0.5*x - y) * x / pointCount
	}
	for ranks := 1; ranks <= 3; ranks++ {
		if _, err := fmt.Sscan(runJob(t, ranks, "gradient"), &actual); err != nil || !(math.Abs(actual-expected) < 1e-14) {
			t.Errorf("%d ranks find %v, expected %v (%v)", ranks, actual, expected, err)
		}
	}
}

// failOnOneRank returns an error on rank 1, while the others wait for it.
func failOnOneRank(g workers.Group) error {
	if g.Rank() == 1 {
		return errors.New("disk full")
	}
	return g.Sum64(make([]float64, 1))
}

func TestMPIAbortsAfterErrorOnOneRank(t *testing.T) {
	out, err := mpitest.Command(t, rankVariable, mpitest.Ranks(3, "fail")).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "disk full") {
		t.Errorf("mpirun exited with %v:\n%s", err, out)
	}
}

func printThreadCount(workers.Group) error {
	_, err := fmt.Println(runtime.GOMAXPROCS(0))
	return err
}

// newSingleProcess is the command that runs a program with no launcher.
func newSingleProcess(t *testing.T, program string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], program)
	cmd.Env = append(os.Environ(), rankVariable+"=1")
	return cmd
}

func TestMPIRejectsTasksOutsideItsWorld(t *testing.T) {
	for _, assignment := range []string{"SLURM_STEP_NUM_TASKS=4", "PMI_SIZE=4"} {
		for _, cmd := range []*exec.Cmd{
			newSingleProcess(t, "threads"), mpitest.Command(t, rankVariable, mpitest.Ranks(1, "threads")),
		} {
			cmd.Env = append(cmd.Env, assignment)
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "("+assignment+")") {
				t.Errorf("%s with %s ended with %v:\n%s", cmd.Path, assignment, err, out)
			}
		}
	}
}

func TestMPIDividesTheJobsCPUs(t *testing.T) {
	newJob := func(rankCount int) *exec.Cmd {
		return mpitest.Command(t, rankVariable, mpitest.Ranks(rankCount, "threads"))
	}
	if os.Getenv("GOMAXPROCS") != "" {
		t.Skip("GOMAXPROCS hides the default thread count")
	}
	for _, c := range []struct {
		cmd                    *exec.Cmd
		environment            string
		rankCount, threadCount int
	}{
		{newSingleProcess(t, "threads"), "SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_CPUS_ON_NODE=1", 1, 1},
		{newJob(1), "SLURM_CPUS_PER_TASK=1", 1, 1},
		{newJob(2), "SLURM_CPUS_ON_NODE=2", 2, 1},
		{newJob(2), "", 2, max(runtime.GOMAXPROCS(0)/2, 1)},
		{newJob(1), "", 1, runtime.GOMAXPROCS(0)},
	} {
		c.cmd.Env = append(c.cmd.Env, strings.Fields("GOMAXPROCS= "+c.environment)...)
		out, err := c.cmd.Output()
		if expected := strings.Repeat(fmt.Sprintln(c.threadCount), c.rankCount); err != nil || string(out) != expected {
			t.Errorf("%q: thread counts = %q, error = %v; expected %q", c.environment, out, err, expected)
		}
	}
}
