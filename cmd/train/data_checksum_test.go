package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sagd-go/sagd/datasets/mnist"
	"github.com/sagd-go/sagd/workers"
)

func TestModelIsRefusedOnDefaultDataThatItWasNotTrainedOn(t *testing.T) {
	path := writeBarImages(t, "")
	data, err := mnist.Load(path)
	must(t, err)
	r := runTrainJSON(t, newTinyArgs(path, t.TempDir(), "--epochs=1", "--hold-out=10")...)
	model, err := loadImageModel(r.getPath(getWeightsFile(refinedStage)))
	must(t, err)
	otherChecksum := checksumPixels(data.Test)
	assertContains(t, fmt.Sprint(model.checkDefaultData(&job{}, otherChecksum)), "not trained on MNIST", "--data")
	must(t, model.checkDefaultData(&job{}, checksumPixels(data.Train)))
	must(t, model.checkDefaultData(&job{sharedFlags: sharedFlags{Data: path}}, otherChecksum))
}

func TestRanksRefuseDifferentData(t *testing.T) {
	images, alteredImages := writeBarImages(t, ""), writeBarImages(t, "")
	path := filepath.Join(alteredImages, "t10k-images-idx3-ubyte")
	content := readFile(t, path)
	content[len(content)-1]++
	must(t, os.WriteFile(path, content, 0o600))
	for subcommand, paths := range map[string][]string{
		"mnist": {images, alteredImages},
		"em":    {writeTempFile(t, "x.csv", "x\n1\n2\n3\n4\n"), writeTempFile(t, "x.csv", "x\n1\n2\n3\n5\n")},
	} {
		var output strings.Builder // Only rank 0 writes.
		out := t.TempDir()
		must(t, workers.Local(2, func(g workers.Group) error {
			args := []string{subcommand, "--data", paths[g.Rank()], "--out", out}
			if code := execute(t.Context(), g, args, &output, &output); code != exitFailure {
				return fmt.Errorf("%s: exit code = %d on rank %d", subcommand, code, g.Rank())
			}
			return nil
		}))
		assertContains(t, output.String(), "need the same --data")
	}
}
