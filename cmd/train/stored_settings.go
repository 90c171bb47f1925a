package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

const (
	settingsFile    = "settings.json"
	settingsVersion = 1
)

// storedSettings is the content of settingsFile.
type storedSettings struct {
	Format int               `json:"format"`
	Flags  map[string]string `json:"flags"` // by the keys of storedFlags, in command-line syntax
}

// A flagGroup says what --resume does when a flag differs from its stored value.
type flagGroup int

const (
	overridableGroup flagGroup = iota // it uses the new value
	trainingGroup                     // it refuses
	refinementGroup                   // it refines the same VAE in a new directory
)

// A storedFlag describes one key of storedSettings.Flags.
type storedFlag struct {
	group    flagGroup
	required bool   // every release writes the key
	ifAbsent string // the value that a missing key stands for; if empty, the flag is unset
}

// storedFlags is the schema of storedSettings.Flags. Its entries never change, even when a flag's default does. The
// entry of a new flag has the ifAbsent that reproduces the behaviour of earlier releases.
var storedFlags = map[string]storedFlag{
	"data":         {group: overridableGroup}, // The data may move; a checkpoint has their checksum.
	"test-images":  {group: overridableGroup, required: true},
	"samples":      {group: overridableGroup, required: true},
	"chains":       {group: overridableGroup, ifAbsent: "1"},
	"temperatures": {group: overridableGroup, ifAbsent: "150"},

	"seed":          {group: trainingGroup, required: true},
	"model":         {group: trainingGroup},
	"hidden":        {group: trainingGroup, required: true},
	"latent":        {group: trainingGroup, required: true},
	"activation":    {group: trainingGroup, required: true},
	"epochs":        {group: trainingGroup, required: true},
	"batch-size":    {group: trainingGroup, required: true},
	"learning-rate": {group: trainingGroup, required: true},
	"bfloat16":      {group: trainingGroup},
	"train-images":  {group: trainingGroup},
	"hold-out":      {group: trainingGroup},
	"transpose":     {group: trainingGroup},

	"refine-epochs":  {group: refinementGroup, required: true},
	"refine-rate":    {group: refinementGroup, required: true},
	"steps":          {group: refinementGroup, ifAbsent: "4"},
	"rivals":         {group: refinementGroup},
	"control-epochs": {group: refinementGroup},
	"equal-time":     {group: refinementGroup},
}

func writeSettings(j *job) error {
	stored := storedSettings{Format: settingsVersion, Flags: map[string]string{}}
	for _, flag := range j.parsed.Flags() {
		if _, isStored := storedFlags[flag.Name]; isStored && formatFlagValue(flag) != "" {
			stored.Flags[flag.Name] = formatFlagValue(flag)
		}
	}
	return writeStoredJSON(j, settingsFile, stored)
}

// readSettings returns the value of every stored flag that is set.
func readSettings(path string) (flagValues, error) {
	stored, err := readStoredJSON[storedSettings](path)
	if stored.Format > settingsVersion {
		return nil, fmt.Errorf("%s has format %d, but this release reads up to %d", path, stored.Format, settingsVersion)
	}
	if err != nil {
		return nil, err
	}
	for name := range stored.Flags {
		if _, isStored := storedFlags[name]; !isStored {
			return nil, fmt.Errorf("%s is damaged, or from a later release: it has the unknown flag %q", path, name)
		}
	}
	values := flagValues{}
	for _, name := range slices.Sorted(maps.Keys(storedFlags)) {
		if value := cmp.Or(stored.Flags[name], storedFlags[name].ifAbsent); value != "" {
			values[name] = value
		} else if storedFlags[name].required {
			return nil, fmt.Errorf("%s is damaged: it has no value for --%s", path, name)
		}
	}
	return values, nil
}
