package vae_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/autodiff/ops"
	"github.com/sagd-go/sagd/vae"
)

// Refine a decoder that was trained in PyTorch.
func ExampleModel_Load() {
	const from = "testdata/pytorch.safetensors"
	directory, err := os.MkdirTemp("", "vae")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)
	ctx, to := context.Background(), filepath.Join(directory, "refined.safetensors")

	pixels := make([]float32, 400*16) // images of 4×4 pixels in which one row is 1
	for i := range 400 {
		copy(pixels[16*i+4*(i%4):], []float32{1, 1, 1, 1})
	}
	data := tensor.New(tensor.WithShape(400, 16), tensor.WithBacking(pixels))

	// The graph of torch.nn.Sequential(Linear(2, 8), Tanh(), Linear(8, 16)).
	g := gorgonia.NewGraph()
	var params gorgonia.Nodes
	linear := func(name string, h *gorgonia.Node, outputs int) *gorgonia.Node {
		weight := ops.Zeros(g, name+".weight", tensor.Float32, outputs, h.Shape()[1])
		bias := ops.Zeros(g, name+".bias", tensor.Float32, outputs)
		params = append(params, weight, bias)
		return ops.Add(ops.MatMul(h, ops.Transpose(weight)), bias)
	}
	z := ops.Zeros(g, "z", tensor.Float32, 1, 2)
	logits := linear("2", ops.Tanh(linear("0", z, 8)), 16)
	model := &vae.Model{Decoder: vae.Decoder{Latent: z, Output: logits, Params: params}}

	err = model.Load(from)
	if err == nil {
		err = vae.Train(ctx, model, data, nil)
	}
	if err == nil {
		err = model.Save(to)
	}
	fmt.Println(err)
	// Output: <nil>
}

// A run that can be killed at any time, and resumed.
func ExampleTrainer_Restore() {
	directory, err := os.MkdirTemp("", "vae")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "run.checkpoint")

	pixels := make([]float32, 400*16) // images of 4×4 pixels in which one row is 1
	for i := range 400 {
		copy(pixels[16*i+4*(i%4):], []float32{1, 1, 1, 1})
	}
	data := tensor.New(tensor.WithShape(400, 16), tensor.WithBacking(pixels))

	run := func(ctx context.Context) error {
		model, err := vae.NewDense(data, vae.Dense{Hidden: []int{8}, Latent: 2})
		if err != nil {
			return err
		}
		var trainer *vae.Trainer
		save := func(p vae.Progress) error {
			if !p.EndOfEpoch {
				return nil
			}
			return trainer.Save(path)
		}
		if trainer, err = vae.NewTrainer(model, data, &vae.Settings{Epochs: 3, Progress: save}); err != nil {
			return err
		}
		if err := trainer.Restore(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		fmt.Println("starting after epoch", trainer.Progress().Epoch)
		return trainer.Run(ctx)
	}
	fmt.Println(run(context.Background()))
	fmt.Println(run(context.Background()))
	// Output:
	// starting after epoch 0
	// <nil>
	// starting after epoch 3
	// <nil>
}
