//go:build mpi

//nolint:misspell // MPI's names have American spelling.
package mpi

/*
#cgo pkg-config: ompi-c
#cgo nocallback all_reduce
#cgo nocallback all_gather
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>

// init starts MPI and leaves signals to Go. The threads that MPI makes inherit a mask that blocks them all. Its network
// drivers install handlers that would overflow a goroutine's stack and turn panics into crashes, so Go's are restored.
static int init(int *thread_level) {
	static struct sigaction handlers[NSIG];
	sigset_t all, mask;
	for (int s = 1; s < NSIG; s++) sigaction(s, NULL, &handlers[s]);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &mask);
	int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, thread_level);
	for (int s = 1; s < NSIG; s++) {
		if (handlers[s].sa_flags & SA_ONSTACK) sigaction(s, &handlers[s], NULL);
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return code ? code : MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

// node holds the ranks on this machine.
static MPI_Comm node;

static int get_topology(int *rank, int *size, int *node_size) {
	int code = MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	if (code) return code;
	MPI_Comm_rank(MPI_COMM_WORLD, rank);
	MPI_Comm_size(MPI_COMM_WORLD, size);
	return MPI_Comm_size(node, node_size);
}

static int all_reduce(void *x, int count, int bytes, int node_only) {
	MPI_Datatype type = bytes == 4 ? MPI_FLOAT : MPI_DOUBLE;
	return MPI_Allreduce(MPI_IN_PLACE, x, count, type, MPI_SUM, node_only ? node : MPI_COMM_WORLD);
}

static int all_gather(void *data, int *counts, int *displacements) {
	return MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, counts, displacements, MPI_BYTE, MPI_COMM_WORLD);
}

static int finalize(void) {
	int code = MPI_Comm_free(&node);
	return code ? code : MPI_Finalize();
}
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/sagd-go/sagd/internal/launcher"
)

// chunkBytes is the payload capacity of buffer. Longer data are transferred in chunks of this size.
const chunkBytes = 4 << 20

// buffer is the only memory that MPI's collectives receive, from MPI_Init to MPI_Finalize: a chunk, followed by the
// counts and displacements of MPI_Allgatherv. RDMA transports cache the registration of a buffer's pages, and
// invalidate it by hooks in libc. Go releases heap pages by a raw madvise system call that bypasses those hooks, so a
// later transfer could use stale physical pages.
var buffer unsafe.Pointer

// A scope selects the ranks of a sum.
type scope C.int

const (
	allRanks scope = iota
	nodeRanks
)

// A topology is a rank's position in the job.
type topology struct {
	rank, size int
	node       launcher.Node
}

func initialise() (topology, error) {
	var threadLevel, rank, size, nodeSize C.int
	if err := toError("MPI_Init_thread", C.init(&threadLevel)); err != nil {
		return topology{}, err
	}
	if threadLevel < C.MPI_THREAD_SERIALIZED {
		return topology{}, fmt.Errorf("mpi: the thread level is %d, but Go needs MPI_THREAD_SERIALIZED", threadLevel)
	}
	if err := toError("MPI_Comm_split_type", C.get_topology(&rank, &size, &nodeSize)); err != nil {
		return topology{}, err
	}
	buffer = C.malloc(chunkBytes + 2*C.size_t(size)*C.sizeof_int)
	ranksPerCPU, err := countRanksPerCPU()
	return topology{int(rank), int(size), launcher.Node{RankCount: int(nodeSize), RanksPerCPU: ranksPerCPU}}, err
}

// countRanksPerCPU sums the affinity masks of this machine's ranks, and returns the counts for this rank's CPUs.
func countRanksPerCPU() (counts []int, err error) {
	cpus, mask := launcher.ListCPUs(), make([]float32, launcher.MaxCPUs)
	for _, cpu := range cpus {
		mask[cpu] = 1
	}
	if err := allReduce(mask, nodeRanks); err != nil {
		return nil, err
	}
	for _, cpu := range cpus {
		counts = append(counts, int(mask[cpu]))
	}
	return counts, nil
}

// allReduce replaces each element of x by its sum over the ranks. Calls must not overlap, since they share buffer.
func allReduce[T float32 | float64](x []T, ranks scope) error {
	elementBytes := unsafe.Sizeof(T(0))
	elements := unsafe.Slice((*T)(buffer), chunkBytes/elementBytes)
	for len(x) > 0 {
		count := copy(elements, x)
		code := C.all_reduce(buffer, C.int(count), C.int(elementBytes), C.int(ranks))
		if err := toError("MPI_Allreduce", code); err != nil {
			return err
		}
		x = x[copy(x, elements[:count]):]
	}
	return nil
}

// allGather implements world.AllGather. Each rank contributes the intersection of its segment with the current chunk.
func allGather(data []byte, offsets []int, rank int) error {
	size, chunk := len(offsets)-1, unsafe.Slice((*byte)(buffer), chunkBytes)
	layout := unsafe.Slice((*C.int)(unsafe.Add(buffer, chunkBytes)), 2*size)
	counts, displacements := layout[:size], layout[size:]
	for start := 0; start < len(data); start += chunkBytes {
		clamp := func(offset int) C.int { return C.int(min(max(offset-start, 0), chunkBytes)) }
		for r := range size {
			displacements[r], counts[r] = clamp(offsets[r]), clamp(offsets[r+1])-clamp(offsets[r])
		}
		from, to := displacements[rank], displacements[rank]+counts[rank]
		copy(chunk[from:to], data[start:][from:to])
		if err := toError("MPI_Allgatherv", C.all_gather(buffer, &counts[0], &displacements[0])); err != nil {
			return err
		}
		copy(data[start:], chunk)
	}
	return nil
}

func finalise() error {
	if err := toError("MPI_Finalize", C.finalize()); err != nil {
		return err
	}
	C.free(buffer)
	buffer = nil
	return nil
}

func toError(function string, code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &text[0], &length)
	return fmt.Errorf("mpi: %s: %s", function, C.GoStringN(&text[0], length))
}
