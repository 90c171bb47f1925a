package ir

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestReadCgroupLimit(t *testing.T) {
	for name, c := range map[string]struct {
		files    map[string]string
		expected float64
	}{
		"no cgroup": {nil, math.Inf(1)},
		"v2, limit on an ancestor": {map[string]string{
			"proc/self/cgroup":                  "0::/job/step\n",
			"sys/fs/cgroup/job/step/memory.max": "max\n",
			"sys/fs/cgroup/job/memory.max":      "4096\n",
		}, 4096},
		"v1, in a container": {map[string]string{
			"proc/self/cgroup":                           "5:cpu:/other\n4:memory:/docker/1\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "8192\n",
		}, 8192},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if limit := readCgroupLimit(root); limit != c.expected {
			t.Errorf("%s: limit = %v, expected %v", name, limit, c.expected)
		}
	}
}
