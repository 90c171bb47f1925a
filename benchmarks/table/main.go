// Command table times each benchmark beside its peers, and prints the ratios as a Markdown table.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/sagd-go/sagd/datasets/mnist"
)

type options struct {
	Python string `default:"python3" help:"A Python that has jax, optax, torch and scikit-learn."`
	MNIST  string `env:"SAGD_MNIST" name:"mnist" help:"The directory of MNIST. By default it is fetched."`
	Survey bool   `help:"Time the survey of other graphs, in place of the workloads."`
	Cases  string `arg:"" default:"." help:"A regular expression that picks the cases."`
}

// A timing is the time of one unit of a case.
type timing struct {
	Case, Peer string
	Seconds    float64
}

func (t timing) String() string {
	d, unit := time.Duration(t.Seconds*1e9), time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

func main() {
	cli := kong.Parse(&options{}, kong.Description("Times sagd beside its peers. Run it at the root of the module."))
	cli.FatalIfErrorf(cli.Run())
}

func (o *options) Run() (err error) {
	if o.MNIST == "" {
		o.MNIST, err = mnist.Fetch(context.Background(), "")
	} else {
		o.MNIST, err = filepath.Abs(o.MNIST)
	}
	if err != nil {
		return err
	}
	benchmark, scripts := "Workload", []string{"on_jax.py", "on_torch.py", "on_sklearn.py"}
	if o.Survey {
		benchmark, scripts = "Survey", []string{"survey.py"}
	}
	directory, err := os.MkdirTemp("", "table")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	b := bench{o, filepath.Join(directory, "benchmarks.exe"), benchmark, scripts}
	if _, err := o.runCommand("go", "test", "-c", "-o", b.program, "./benchmarks"); err != nil {
		return err
	}
	cases, err := b.timeLibrary(o.Cases, "1x")
	if err != nil {
		return err
	}
	fmt.Println("| Case | sagd | Fastest peer | Times as fast |\n|---|---|---|---|")
	for _, c := range cases {
		if err := b.printRow(c.Case); err != nil {
			return err
		}
	}
	return nil
}

func (o *options) runCommand(name string, args ...string) ([]byte, error) {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "SAGD_MNIST="+o.MNIST), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", cmd, err, out)
	}
	return out, nil
}

// A bench is one compiled benchmark, and the scripts of its peers.
type bench struct {
	*options
	program, name string
	scripts       []string
}

// printRow times one case just before and after its peers, so that a change in the machine's speed meets both.
// A case in bfloat16 is compared with the peers in float32, and shows theirs in bfloat16 too.
func (b bench) printRow(name string) error {
	before, err := b.timeLibrary("^"+name+"$", "1s")
	if err != nil {
		return err
	}
	full, narrow := strings.CutSuffix(name, "-bf16")
	best, err := b.timeFastestPeer(slices.Compact([]string{full, name}))
	if err != nil {
		return err
	}
	after, err := b.timeLibrary("^"+name+"$", "1s")
	if err != nil {
		return err
	}
	ours, peer := timing{Seconds: (before[0].Seconds + after[0].Seconds) / 2}, best[full]
	text := fmt.Sprint(peer.Peer, " ", peer)
	if narrow {
		text += fmt.Sprintf(" in float32; %s's autocast %v", best[name].Peer, best[name])
	}
	fmt.Printf("| `%s` | %v | %s | %.2f |\n", name, ours, text, peer.Seconds/ours.Seconds)
	return nil
}

func (b bench) timeLibrary(cases, length string) (timings []timing, err error) {
	out, err := b.runCommand(b.program, "-test.run=^$", "-test.benchtime="+length, "-test.bench="+b.name+"/"+cases)
	if err != nil {
		return nil, err
	}
	suffix := "" // that package testing adds to a name
	if n := runtime.GOMAXPROCS(0); n > 1 {
		suffix = fmt.Sprint("-", n)
	}
	result := regexp.MustCompile(`(?m)^Benchmark\w+/(\S+)` + suffix + `\s+\d+\s+(\S+) ns/op`)
	for _, line := range result.FindAllSubmatch(out, -1) {
		ns, err := strconv.ParseFloat(string(line[2]), 64)
		if err != nil {
			return nil, err
		}
		timings = append(timings, timing{Case: string(line[1]), Seconds: ns / 1e9})
	}
	if timings == nil {
		return nil, fmt.Errorf("no case matches %q", cases)
	}
	return timings, nil
}

// timeFastestPeer runs the scripts on the cases, and keeps the best time for each.
func (b bench) timeFastestPeer(cases []string) (map[string]timing, error) {
	best := map[string]timing{}
	for _, script := range b.scripts {
		out, err := b.runCommand(b.Python, append([]string{"-B", filepath.Join("benchmarks", "peers", script)}, cases...)...)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(out) {
			var t timing
			if err := json.Unmarshal(line, &t); err != nil {
				return nil, fmt.Errorf("%s: %w", script, err)
			}
			if old, ok := best[t.Case]; !ok || t.Seconds < old.Seconds {
				best[t.Case] = t
			}
		}
	}
	if len(best) < len(cases) {
		return nil, fmt.Errorf("no peer has the case %s", cases[len(cases)-1])
	}
	return best, nil
}
