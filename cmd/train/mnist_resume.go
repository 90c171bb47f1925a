package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/sagd-go/sagd/cmd/train/internal/runs"
	"github.com/sagd-go/sagd/internal/tensorfile"
)

// A previousRun is what --resume continues. Its directory is empty if there is none.
type previousRun struct {
	directory runs.Directory
	settings  flagValues
}

// BeforeResolve makes omitted flags take their values from the previous run, or else from the preset.
func (c *mnistCommand) BeforeResolve(parsed *kong.Context) error {
	given := map[string]any{}
	for _, flag := range parsed.Flags() {
		given[flag.Name] = parsed.FlagValue(flag)
	}
	preset, _ := given["preset"].(string)
	if given["resume"] == true {
		out, _ := given["out"].(string)
		if directory, found := (runs.OutputRoot{Out: out, Command: "mnist"}).FindLatest(settingsFile); found {
			saved, err := readSettings(directory.Path(settingsFile))
			if err != nil {
				return runtimeError{err}
			}
			c.previous = previousRun{directory, saved}
			saved.replaceDefaults(parsed)
		}
	}
	parsed.AddResolver(presets[preset]) // The last resolver wins.
	return nil
}

// lockDirectories locks the job's directory and, with --resume, that of the previous run. A newer run that is still
// reading its data has no settingsFile yet, so --resume tests the locks of the directories between those two as well.
//
// Some network file systems have no locks. Only a lock that another process holds is an error.
func (c *mnistCommand) lockDirectories(j *job) (err error) {
	j.outputLock, err = j.directory.Lock()
	if c.Resume && err == nil {
		err = j.outputRoot.CheckIdle(c.previous.directory, j.directory)
	}
	if c.previous.directory != "" && err == nil {
		j.resumedLock, err = c.previous.directory.TryLock()
	}
	if errors.Is(err, runs.ErrLocked) {
		return fmt.Errorf("cannot resume %w; wait for that run to end, or stop it", err)
	}
	if err != nil {
		j.warnf("continuing without a lock against a concurrent --resume: %v", err)
	}
	return nil
}

// checkResume refuses to continue a VAE whose training flags have changed.
func (c *mnistCommand) checkResume(j *job) error {
	if c.previous.directory == "" {
		if c.Resume {
			j.warnf("there is no run to resume, so this one starts from the beginning")
		}
		return nil
	}
	if changed := c.previous.settings.listChanged(j.parsed, trainingGroup); len(changed) > 0 {
		return newUsageError("%s was trained with %s: use the same flags, or omit --resume",
			c.previous.directory, strings.Join(changed, ", "))
	}
	return nil
}

// getModelPath returns the path of --model, or the previous run's copy of it.
func (c *mnistCommand) getModelPath() string {
	if f := c.previous.directory; f != "" && f.Has(getWeightsFile(vaeStage)) {
		return f.Path(getWeightsFile(vaeStage))
	}
	return c.Training.Model
}

// prepareDirectory makes the job's directory ready for training. An unfinished run continues in its own directory. A
// finished one, or one whose refinement flags have changed, is left unmodified, and the files that still apply are
// copied. Every such file is verified before anything is written.
func (c *mnistCommand) prepareDirectory(j *job) error {
	source := c.previous.directory
	if source == "" {
		return writeSettings(j)
	}
	reusedFiles := []string{getCheckpointFile(vaeStage)}
	sameRefinement := len(c.previous.settings.listChanged(j.parsed, refinementGroup)) == 0
	if sameRefinement {
		reusedFiles = append(reusedFiles, epochsFile)
		for _, name := range []string{controlStage, refinedStage, iwaeStage, hmcStage} {
			reusedFiles = append(reusedFiles, getCheckpointFile(name))
		}
	}
	for _, name := range reusedFiles {
		if err := verifyFile(source, name); err != nil {
			return fmt.Errorf("cannot resume: %w; restore the file, or delete it to repeat its work", err)
		}
	}
	if sameRefinement && !source.Has(resultFile) {
		j.releaseDirectory()
		j.directory = source
		return source.Reopen()
	}
	for _, name := range reusedFiles {
		if err := source.CopyTo(j.directory, name); err != nil {
			return err
		}
	}
	return writeSettings(j)
}

// verifyFile checks the structure and the checksum of a checkpoint or of epochsFile, if the file exists.
func verifyFile(directory runs.Directory, name string) (err error) {
	switch {
	case !directory.Has(name):
	case name == epochsFile:
		_, err = readStoredJSON[storedEpochs](directory.Path(name))
	default:
		_, err = tensorfile.Read(directory.Path(name))
	}
	return err
}
