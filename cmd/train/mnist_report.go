package main

import (
	"fmt"
	"io"
	"math"
	"slices"
)

type mnistReport struct {
	LogLik  map[string]nullableFloat `json:"loglik"` // by AIS
	Models  map[string]stageReport   `json:"models"`
	Images  int                      `json:"images"`
	HeldOut bool                     `json:"held_out"`
	Samples countFlag                `json:"samples"`
	runMetadata
	stages []*stage
}

type stageReport struct {
	scores
	Gain    estimate      `json:"gain"` // over the control, paired by image
	Epochs  int           `json:"epochs"`
	Seconds nullableFloat `json:"seconds"`
}

func (e *experiment) newReport(stages []*stage) (report, error) {
	r := &mnistReport{
		LogLik: map[string]nullableFloat{}, Models: map[string]stageReport{},
		Images: len(stages[0].evaluation.AIS.Each), HeldOut: e.Training.HoldOut > 0, Samples: e.Scoring.Samples,
		stages: stages,
	}
	control := stages[slices.IndexFunc(stages, func(s *stage) bool { return s.name == controlStage })]
	for _, s := range stages {
		gain, err := s.evaluation.AIS.Minus(control.evaluation.AIS)
		if err != nil {
			return nil, err
		}
		r.LogLik[s.name] = nullableFloat(s.evaluation.AIS.Mean)
		seconds := nullableFloat(s.seconds)
		r.Models[s.name] = stageReport{newScores(s.evaluation), newEstimate(gain), s.settings.Epochs, seconds}
	}
	return r, nil
}

func (r *mnistReport) print(w io.Writer) {
	kind := "test"
	if r.HeldOut {
		kind = "held-out"
	}
	fmt.Fprintf(w, "log p(x) on %d %s images, in nats per image ± standard error:\n\n", r.Images, kind)
	fmt.Fprintf(w, "Model\tEpochs\tSeconds\tBy AIS\tOver the control\tBy %d samples\n", r.Samples)
	for _, s := range r.stages {
		m := r.Models[s.name]
		epochs, seconds, gain := fmt.Sprintf("%+d", m.Epochs), fmt.Sprintf("%.0f", m.Seconds), m.Gain.String()
		switch s.name {
		case vaeStage:
			epochs = epochs[1:]
		case controlStage:
			gain = ""
		}
		if math.IsNaN(s.seconds) {
			seconds = ""
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%v\t%s\t%v\n", s.label, epochs, seconds, m.AIS, gain, m.Importance)
	}
}
