package lower

import (
	"reflect"
	"unsafe"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/sagd-go/sagd/internal/ir"
)

// Gorgonia's public API has no reliable access to a node's children or an op's attributes, so this file reads its
// private fields by reflection. Each is looked up by name, and its type is checked.

// privateField returns a field of an addressable struct as a settable value, even if the field is unexported.
func privateField(v reflect.Value, name string) reflect.Value {
	f := v.FieldByName(name)
	if !f.IsValid() {
		ir.Fail("this version of Gorgonia is not supported: %v has no field %s", v.Type(), name)
	}
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// fieldPointer returns a pointer to a private field of type T.
func fieldPointer[T any](v reflect.Value, name string) *T {
	p, ok := privateField(v, name).Addr().Interface().(*T)
	if !ok {
		ir.Fail("this version of Gorgonia is not supported: %v.%s has another type", v.Type(), name)
	}
	return p
}

// newAccessor returns a getter for a field of S that caches its offset, for fields that are read at every node or run.
func newAccessor[S, T any](name string) func(*S) *T {
	f, found := reflect.TypeFor[S]().FieldByName(name)
	found = found && f.Type == reflect.TypeFor[T]()
	return func(s *S) *T {
		if !found {
			ir.Fail("this version of Gorgonia is not supported: %T has no field %s", s, name)
		}
		return (*T)(unsafe.Add(unsafe.Pointer(s), f.Offset))
	}
}

var (
	childrenOf = newAccessor[gorgonia.Node, gorgonia.Nodes]("children")
	nameOf     = newAccessor[gorgonia.Node, string]("name")
	shapeField = newAccessor[gorgonia.Node, tensor.Shape]("shape")
	boundTo    = newAccessor[gorgonia.Node, gorgonia.Value]("boundTo")
	leavesOf   = newAccessor[gorgonia.ExprGraph, gorgonia.Nodes]("leaves")
	parentsOf  = newAccessor[gorgonia.ExprGraph, map[*gorgonia.Node]gorgonia.Nodes]("to")

	idOf         = newAccessor[gorgonia.Node, int64]("id")
	constantsOf  = newAccessor[gorgonia.ExprGraph, gorgonia.Nodes]("constants")
	indicesByID  = newAccessor[gorgonia.ExprGraph, map[int64]int]("byID")
	nodesByHash  = newAccessor[gorgonia.ExprGraph, map[uint32]*gorgonia.Node]("byHash")
	collisionsOf = newAccessor[gorgonia.ExprGraph, map[uint32]gorgonia.Nodes]("evac")

	// Gorgonia copies and clears this field, but never sets or tests it. See observeNode.
	observedFlag = newAccessor[gorgonia.Node, bool]("unchanged")
)

func children(n *gorgonia.Node) gorgonia.Nodes { return *childrenOf(n) }

// privateOp is the struct behind the op of n: the op itself if it is a pointer, and a copy if not.
func privateOp(n *gorgonia.Node) reflect.Value {
	v := reflect.ValueOf(n.Op())
	if v.Kind() == reflect.Pointer {
		return v.Elem()
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

var gorgoniaPackagePath = reflect.TypeFor[gorgonia.Node]().PkgPath()

// gorgoniaOpType is the name of the type of one of Gorgonia's own ops, and empty for any other.
func gorgoniaOpType(op gorgonia.Op) string {
	t := reflect.TypeOf(op)
	if t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == nil || t.PkgPath() != gorgoniaPackagePath {
		return ""
	}
	return t.Name()
}

// An opContext is the argument of a lowering rule: a node with one of Gorgonia's ops, and the scope that lowers it.
type opContext struct {
	*Scope
	node *gorgonia.Node
	op   reflect.Value
}

func (s opContext) intField(name string) int       { return int(privateField(s.op, name).Int()) }
func (s opContext) enumField(name string) int      { return int(privateField(s.op, name).Uint()) }
func (s opContext) boolField(name string) bool     { return privateField(s.op, name).Bool() }
func (s opContext) floatField(name string) float64 { return privateField(s.op, name).Float() }

func (s opContext) intsField(name string) []int {
	return privateField(s.op, name).Convert(reflect.TypeFor[[]int]()).Interface().([]int)
}
