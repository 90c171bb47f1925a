package vae_test

import (
	"testing"

	"github.com/sagd-go/sagd/internal/tensorfile"
	"github.com/sagd-go/sagd/vae"
)

func TestCloneHasEqualAndIndependentWeights(t *testing.T) {
	data := newGreyscaleData(9)
	for _, d := range []vae.Dense{{Activation: vae.Tanh}, {Gaussian: true}, {Gaussian: true, Scale: 0.3}} {
		d.Hidden, d.Latent, d.Seed = []int{5, 4}, 2, 7
		m := must(vae.NewDense(data, d))
		trainer := must(vae.NewTrainer(m, data, &vae.Settings{Epochs: 1}))
		mustSucceed(trainer.Run(t.Context()))
		expected, clone := copyWeights(m), must(m.Clone())
		if !areValuesEqual(copyWeights(clone), expected) || !must(m.Sample(20, 1)).Eq(must(clone.Sample(20, 1))) {
			t.Errorf("%+v: the clone differs from the original", d)
		}
		mustSucceed(must(vae.NewTrainer(clone, data, &vae.Settings{Epochs: 1})).Run(t.Context()))
		if !areValuesEqual(copyWeights(m), expected) || areValuesEqual(copyWeights(clone), expected) {
			t.Errorf("%+v: training the clone must change its weights and no others", d)
		}
	}
}

func TestCloneRejectsCustomAndNilModels(t *testing.T) {
	_, err := newLinearModel(1).Clone()
	assertErrorContains(t, err, "vae: Model.Clone requires a model from NewDense")
	_, err = (*vae.Model)(nil).Clone()
	assertErrorContains(t, err, "nil")
}

func TestSaveWithMetadata(t *testing.T) {
	m, path := newSmallModel(newGreyscaleData(9), 1), newTempPath(t)
	mustSucceed(m.SaveWithMetadata(path, map[string]string{"licence": "MIT"}))
	for _, key := range []string{"sagd.format", "sagd.dense", "sagd.checkpoint", "sagd.checksum"} {
		assertErrorContains(t, m.SaveWithMetadata(path, map[string]string{key: ""}), key, "reserved")
	}
	if actual := must(tensorfile.Read(path)).Metadata["licence"]; actual != "MIT" {
		t.Errorf("metadata licence = %q, expected MIT", actual)
	}
	if !areValuesEqual(copyWeights(must(vae.LoadDense(path))), copyWeights(m)) {
		t.Error("the loaded weights differ from the saved weights")
	}
}
