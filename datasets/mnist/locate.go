package mnist

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The four parts of a data set, by their usual file names.
const (
	trainImages = "train-images-idx3-ubyte"
	trainLabels = "train-labels-idx1-ubyte"
	testImages  = "t10k-images-idx3-ubyte"
	testLabels  = "t10k-labels-idx1-ubyte"
)

var (
	fileNamePattern = regexp.MustCompile(`^(.*)((?:train|t10k|test)-(?:images-idx3|labels-idx1)-ubyte)(?:-gz)?$`)
	dashReplacer    = strings.NewReplacer(".", "-", "_", "-")
)

// pathsByPart lists the paths found for each part of one data set.
type pathsByPart map[string][]string

// parseName splits a file's name into its data set's prefix and its part.
func parseName(name string) (prefix, part string, ok bool) {
	m := fileNamePattern.FindStringSubmatch(dashReplacer.Replace(strings.ToLower(name)))
	if m == nil || strings.HasPrefix(name, ".") { // macOS leaves a hidden AppleDouble file beside each file.
		return "", "", false
	}
	return m[1], strings.Replace(m[2], "test", "t10k", 1), true
}

// locateFiles finds the files of the data set that path identifies.
func locateFiles(path string) (prefix string, files pathsByPart, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", nil, err
	}
	dir := path
	if !info.IsDir() {
		dir = filepath.Dir(path)
	}
	sets, err := scanDirectory(dir)
	if err != nil {
		return "", nil, err
	}
	prefixes := slices.Sorted(maps.Keys(sets))
	prefix, _, isIDXName := parseName(info.Name())
	switch {
	case !info.IsDir() && !isIDXName:
		return "", nil, fmt.Errorf("%s is neither a directory nor a file with a name like %s", path, trainImages)
	case len(sets) == 0:
		return "", nil, fmt.Errorf("%s holds no file with a name like %s or %[2]s.gz", dir, trainImages)
	case info.IsDir() && len(sets) > 1:
		return "", nil, fmt.Errorf("%s holds several data sets (%strain*): select one by the path of any of its files",
			dir, strings.Join(prefixes, "train*, "))
	case info.IsDir():
		prefix = prefixes[0]
	}
	for _, part := range []string{trainImages, trainLabels, testImages, testLabels} {
		if len(sets[prefix][part]) == 0 {
			return "", nil, fmt.Errorf("%s is missing, gzipped or not", filepath.Join(dir, prefix+part))
		}
	}
	return prefix, sets[prefix], nil
}

// scanDirectory groups the IDX files in dir by their prefix.
func scanDirectory(dir string) (map[string]pathsByPart, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	sets := map[string]pathsByPart{}
	for _, entry := range entries {
		prefix, part, ok := parseName(entry.Name())
		if !ok || entry.IsDir() {
			continue
		}
		if sets[prefix] == nil {
			sets[prefix] = pathsByPart{}
		}
		sets[prefix][part] = append(sets[prefix][part], filepath.Join(dir, entry.Name()))
	}
	return sets, nil
}
